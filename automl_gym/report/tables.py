"""Tables of text, for a page or a terminal."""

from collections.abc import Mapping, Sequence

Table = tuple[list[str], list[list[str]]]  # the heads and the rows


def table_of(columns: Mapping[str, Sequence[str]]) -> Table:
    """Leaves out a column that is empty throughout."""
    filled = {name: [cell or "–" for cell in cells] for name, cells in columns.items() if any(cells)}
    return list(filled), [list(line) for line in zip(*filled.values(), strict=True)]


def number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def estimate(mean: float | None, interval: Sequence[float] | None, form: str, scale: float = 1) -> str:
    """Such as 74.2 [73.1, 75.3]."""
    bounds = "" if interval is None else f" [{scale * interval[0]:{form}}, {scale * interval[1]:{form}}]"
    return "" if mean is None else f"{scale * mean:{form}}{bounds}"


def as_markdown(columns: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    lines = [columns, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
