"""The `recipes` command."""

from typing import Annotated

from typer import Argument

import compbench
from compbench.utils.formatting import text_table


def recipes(
    name: Annotated[str | None, Argument(help="A recipe to print as TOML, as a starting point for your own.")] = None,
) -> None:
    """List the built-in recipes and suites, or print a recipe."""
    from compbench.benchmark.datasets.suites import SUITES

    if name is None:
        print(text_table(list(compbench.built_in_recipes().items()), "<<"))
        print("\nTo start from one: compbench recipes NAME > my.toml")
        print("\nSuites, whose names can be given in place of their datasets:")
        print(text_table([(suite.name, ", ".join(suite.datasets)) for suite in SUITES.values()], "<<"))
    else:
        print(compbench.recipe_text(name), end="")
