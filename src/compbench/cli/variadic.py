"""Support for options that take several values, as in `--encoder A B`, which Typer lacks."""

import re
from typing import Any

from typer.core import TyperCommand


class VariadicCommand(TyperCommand):
    """A command whose repeatable options also take every value up to the next option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Rewrite `--option A B` as `--option A --option=B`, and parse the result as usual."""
        options = {name: option for option in self.params for name in option.opts if name.startswith("-")}
        end = args.index("--") if "--" in args else len(args)
        rewritten: list[str] = []
        extra_values: list[int] = []
        has_argument, needs_value, repeated = end < len(args), False, None
        for word in args[:end]:
            if needs_value:
                needs_value = False
            elif re.match(r"-\D", word):
                name, equals, _ = word.partition("=")
                option = options.get(name)
                needs_value = option is not None and not (equals or getattr(option, "is_flag", False))
                repeated = name if option is not None and option.multiple else None
            elif repeated:
                extra_values.append(len(rewritten))
                word = f"{repeated}={word}"
            else:
                has_argument = True
            rewritten.append(word)
        # In `run --encoder NAME DATASET`, the last value is the command's argument.
        if extra_values and not has_argument:
            rewritten[extra_values[-1]] = args[extra_values[-1]]
        return super().parse_args(ctx, rewritten + args[end:])
