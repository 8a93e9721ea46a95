"""Text and tables in a terminal, where text from a log stays text."""

import re
from collections.abc import Iterable, Sequence

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _CONTROLS.sub(lambda control: repr(control[0])[1:-1], str(text))


def say(text: str) -> None:
    print(printable(text))


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with > marks a column of numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for header in headers:
        name = Text(printable(header.removeprefix(">")))
        grid.add_column(
            name, justify="right" if header.startswith(">") else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:  # a pipe or a file has no edge to wrap at
        console.width = 200
    console.print("", Text(printable(title), "bold"), grid, "", sep="\n")
