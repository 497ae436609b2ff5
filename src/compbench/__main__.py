"""The entry point of `python -m compbench`."""

from compbench.cli import main

main()
