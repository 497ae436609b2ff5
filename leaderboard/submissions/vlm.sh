#!/usr/bin/env bash
# Asks a small vision-language model about core-lite, with and without the images. Run it from the repository's root,
# with the `baselines` extra installed.
set -euo pipefail

out=leaderboard/submissions/
compbench ask core-lite --model HuggingFaceTB/SmolVLM-256M-Instruct --out $out
compbench ask core-lite --model HuggingFaceTB/SmolVLM-256M-Instruct --blind --out $out

find $out -name '*.json' -exec gzip -9nf {} +
