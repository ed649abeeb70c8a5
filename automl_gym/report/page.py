"""One self-contained HTML page. Whatever text it is given stays text."""

import base64
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from PIL import Image

from automl_gym.runs import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ["#2563eb", "#ea580c", "#059669", "#9333ea", "#dc2626", "#0891b2", "#ca8a04", "#db2777", "#64748b", "#65a30d"]
CHART_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "font.size": 9,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf1",
    "legend.frameon": False,
}


class Page:
    """Collects blocks in the order of the calls, then renders them as one file with no script and no link out."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self._blocks: list[dict[str, Any]] = []

    def headline(self, figures: Mapping[str, object]) -> None:
        """A row of large figures, each under its name."""
        self._add("headline", figures={name: as_text(value) for name, value in figures.items()})

    def section(self, heading: str, text: str = "") -> None:
        self._add("section", heading=heading)
        if text:
            self.text(text)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def note(self, text: str) -> None:
        """A paragraph that stands out, for what the reader must not miss."""
        self._add("note", text=text)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        """Numbers are formatted and a column of them is set to the right. Pass strings for a format of your own."""
        cells = [[as_text(value) for value in row] for row in rows]
        numeric = [all(starts_as_number(row[index]) for row in cells) for index in range(len(columns))]
        self._add("table", columns=columns, rows=cells, numeric=numeric, caption=caption)

    def settings(self, settings: Mapping[str, object], title: str = "Settings") -> None:
        """A folded list of names and values. Those of a nested group are listed like the rest."""
        groups = [value if isinstance(value, Mapping) else {name: value} for name, value in settings.items()]
        self._add("settings", title=title, values=[item for group in groups for item in group.items()])

    @contextmanager
    def chart(self, caption: str = "", *, rows: int = 1, columns: int = 1, height: float = 3.2) -> Iterator[Any]:
        """Yields matplotlib axes in the page's style, as `Figure.subplots` gives them, and adds what is drawn."""
        import matplotlib
        from matplotlib.figure import Figure

        with matplotlib.rc_context(CHART_STYLE):
            figure = Figure(figsize=(9.5, height * rows), layout="constrained")
            yield figure.subplots(rows, columns)
            label_log_axes_plainly(figure)
            self.figure(figure, caption)

    @contextmanager
    def panels(self, count: int, caption: str = "", *, height: float = 2.6) -> Iterator[list[Any]]:
        """A chart of `count` axes, in rows of up to three."""
        columns = min(count, 3)
        with self.chart(caption, rows=-(-count // columns), columns=columns, height=height) as grid:
            for unused in np.ravel(grid)[count:]:
                unused.remove()
            yield list(np.ravel(grid)[:count])

    def figure(self, figure: Figure, caption: str = "") -> None:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=160)
        self._add("figure", source=png_address(buffer), caption=caption)

    def pictures(self, pictures: Iterable[tuple[Any, str]], caption: str = "", *, width: int = 128) -> None:
        """A gallery of (uint8 `[H, W, 3]`, `[H, W, 1]` or `[H, W]` picture, label), each shown `width` pixels wide."""
        self._add("pictures", pictures=embedded(pictures), caption=caption, width=int(width))

    def picture_rows(self, rows: Iterable[tuple[str, Iterable[tuple[Any, str]]]], caption: str = "") -> None:
        """Named rows of (picture, label), lined up in columns."""
        self._add("picture_rows", rows=[(name, embedded(pictures)) for name, pictures in rows], caption=caption)

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("automl_gym.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        return templates.get_template("page.html").render(title=self.title, subtitle=self.subtitle, blocks=self._blocks)

    def save(self, path: str | Path) -> Path:
        write_atomically(path, self.html().encode(errors="replace"))  # a file's name need not be valid Unicode
        return Path(path)

    def _add(self, kind: str, **content: object) -> None:
        self._blocks.append({"kind": kind, **content})


def line_style(place: int) -> dict[str, Any]:
    """A colour for each of many lines, with other dashes once the colours repeat."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": ("-", "--", ":")[place // len(COLOURS) % 3]}


def is_report(path: Path) -> bool:
    """Whether a `Page` wrote this file, which can then be replaced with no loss."""
    with path.open("rb") as file:
        return b'<meta name="generator" content="automl-gym">' in file.read(1024)


def label_log_axes_plainly(figure: Figure) -> None:
    """Their usual tick labels are formulas, which `CHART_STYLE` would show as source."""
    from matplotlib.ticker import LogFormatter, LogFormatterMathtext

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(LogFormatter())
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(LogFormatter())


def as_text(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return format(float(value), ",.0f" if abs(float(value)) >= 1000 else ".4g")
    return str(value)


def starts_as_number(text: str) -> bool:
    return text == "–" or re.match(r"[-+−\[]*\d(?!\d*-)", text) is not None  # not a name such as 1-none


def embedded(pictures: Iterable[tuple[Any, str]]) -> list[dict[str, str]]:
    return [{"source": picture_address(picture), "label": label} for picture, label in pictures]


def picture_address(picture: Any) -> str:
    pixels = np.asarray(picture)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)):
        raise ValueError(f"a picture must be uint8 [H, W, 3], [H, W, 1] or [H, W], got {pixels.dtype} {pixels.shape}")
    buffer = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(buffer, format="PNG")
    return png_address(buffer)


def png_address(png: io.BytesIO) -> str:
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
