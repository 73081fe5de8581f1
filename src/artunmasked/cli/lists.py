"""Options that take several values, as a shell's `*.jpg` gives them."""

from typing import Any

from typer.core import TyperCommand


class ListsCommand(TyperCommand):
    """Reads `--human a b` as `--human a --human b`. For commands without arguments of their own."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for option in self.params if option.multiple for name in option.opts}
        spelt_out: list[str] = []
        option = None
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in lists and spelt_out[-1] != option:
                spelt_out.append(option)
            spelt_out.append(word)
        return super().parse_args(ctx, spelt_out)
