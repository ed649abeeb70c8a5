"""Labels from a CSV file with a row for each picture."""

import csv
import functools
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from .classes import folded, tidied
from .files import is_picture, walk_images
from .folders import role_of
from .labelled import Found, LabelledPictures

SUFFIXES = (".csv", ".tsv", ".txt")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets write
DELIMITERS = ",;\t|"
# In order of preference, as `heading` spells them.
FILE_HEADINGS = ("file", "filename", "path", "filepath", "image", "imagepath", "imagename", "imageid", "photo", "id")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "category", "target")
SPLIT_HEADINGS = ("split", "set", "subset", "dataset", "partition", "usage")
PROBLEMS_SHOWN = 10


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def find_in_spreadsheet(path: Path) -> Found:
    header, rows = read_table(path)
    file_column, label_column, split_column = choose_columns(header, rows, path)
    spelling = usual_spellings(row.cell(label_column) for row in rows)
    finder, problems = FileFinder(path), []
    entries: dict[str, tuple[str, str | None]] = {}
    for row in rows:
        try:
            file, label = finder.find(row.cell(file_column)), spelling[row.cell(label_column)]
            role = "train" if split_column is None else role_of(row.cell(split_column))
            if not label or role is None:
                raise ValueError(f"{row.cell(file_column)} has no {'split: train, val or test' if label else 'label'}")
            if entries.setdefault(file, (label, role)) != (label, role):
                raise ValueError(f"{row.cell(file_column)} has another label or split on an earlier line")
        except ValueError as error:
            problems.append(f"line {row.line}: {error}")
    if problems:
        raise ValueError(f"{path} has {len(problems):,} rows to mend:\n  " + "\n  ".join(problems[:PROBLEMS_SHOWN]))
    by_role = defaultdict(list)
    for file, (label, role) in sorted(entries.items()):
        by_role[str(role)].append((file, label))
    classes = sorted(set(spelling.values()), key=lambda name: (not name.isdigit(), name.isdigit() and len(name), name))
    splits = {role: LabelledPictures.of_files(pairs, classes) for role, pairs in by_role.items()}
    return Found.of_splits(splits) if "train" in splits else Found(splits.get("test") or splits["val"])


def read_table(path: Path) -> tuple[list[str], list[Row]]:
    """The headings, if any, and the rows below them. Titles, remarks and blank rows are passed over."""
    text = str(charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1).best() or "")
    try:
        rows = max((split_rows(text, delimiter) for delimiter in DELIMITERS), key=table_likeness)
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}") from error
    rows = [row for row in rows if sum(map(bool, row.cells)) > 1 or any(map(names_picture, row.cells))]
    above = rows[: next((at for at, row in enumerate(rows) if any(map(names_picture, row.cells))), len(rows))]
    known = {*FILE_HEADINGS, *LABEL_HEADINGS}
    header = next((row for row in above if known.intersection(map(heading, row.cells))), above[-1] if above else None)
    body = rows if header is None else [row for row in rows if row.line > header.line and row.cells != header.cells]
    if not body:
        raise ValueError(f"{path} must have a row for each picture, with its file and its label, as in cats/1.jpg,cat")
    return [] if header is None else header.cells, body


def split_rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    # An apostrophe keeps a spreadsheet from taking a cell for a formula.
    return [Row(reader.line_num, [re.sub(r"^'(?=[=+@-])", "", cell.strip()) for cell in cells]) for cells in reader]


def table_likeness(rows: Sequence[Row]) -> tuple[int, int]:
    """Under the right delimiter most rows have several cells, of which one is a picture's name or a heading."""
    several = [row.cells for row in rows if len(row.cells) > 1]
    return sum(any(is_picture(cell) or heading(cell) in FILE_HEADINGS for cell in row) for row in several), len(several)


def names_picture(cell: str) -> bool:
    return is_picture(cell) and not cell.startswith("# ")


def heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def choose_columns(header: list[str], rows: list[Row], path: Path) -> tuple[int, int, int | None]:
    """Those of the file, the label and the split: by their headings, else by what they hold."""
    headings = list(map(heading, header))
    filled = [at for at in range(max(len(row.cells) for row in rows)) if any(row.cell(at) for row in rows)]

    def choose(columns: Sequence[int], names: Sequence[str], what: str) -> int:
        for name in names:
            if len(named := [at for at in columns if headings[at : at + 1] == [name]]) == 1:
                return named[0]
        if len(columns) != 1:
            raise ValueError(f"it is not clear which column of {path} holds the {what}: head one with {names[0]!r}")
        return columns[0]

    pictures = [at for at in filled if 2 * sum(is_picture(row.cell(at)) for row in rows) > len(rows)]
    file_column = choose(pictures or filled, FILE_HEADINGS, "files")
    others = [at for at in filled if at != file_column and not (header and headings[at : at + 1] == [""])]
    splits = [at for at in others if set(headings[at : at + 1]) & set(SPLIT_HEADINGS) or not header]
    splits = [at for at in splits if len(others) > 1 and any(role_of(row.cell(at)) for row in rows)]
    split_column = splits[0] if len(splits) == 1 else None
    return file_column, choose([at for at in others if at != split_column], LABEL_HEADINGS, "labels"), split_column


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """A "Cat" among "cat"s is a slip of the hand. In a label as short as "a" or "Aa", case may be what matters."""
    usual: dict[str, str] = {}
    counts = Counter(labels)
    return {
        label: usual.setdefault(folded(label) if len(label) > 2 else label, tidied(label))
        for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase()))
    }


class FileFinder:
    """Finds a cell's picture by its path from the CSV file, or else by its name anywhere below that file's folder."""

    def __init__(self, spreadsheet: Path) -> None:
        self.folder, self.stem = spreadsheet.parent, spreadsheet.stem

    def find(self, cell: str) -> str:
        name = cell.replace("\\", "/")
        for path in (self.folder / name, self.folder / self.stem / name):  # train.csv often lists train/
            if path.is_file():
                return os.path.normpath(path)
        wanted = [folded(part) for part in Path(name).parts if part != ".."]
        candidates = self._by_name.get(wanted[-1], []) if wanted else []
        candidates = [path for path in candidates if self._fits(path, wanted[:-1])]
        if len(candidates) > 1:
            candidates = [path for path in candidates if Path(path).parent.name == self.stem] or candidates
        if len(candidates) != 1:
            where = f"could be {' or '.join(candidates[:2])}" if candidates else f"is not in or below {self.folder}"
            raise ValueError(f"{cell!r} {where}")
        return os.path.normpath(candidates[0])

    def _fits(self, path: str, wanted: list[str]) -> bool:
        """Whether one list of folders ends with the other: the start of a cell's path may be another computer's."""
        actual = [folded(part) for part in Path(path).relative_to(self.folder).parts[:-1]]
        return all(first == second for first, second in zip(actual[::-1], wanted[::-1], strict=False))

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """With and without the extension."""
        paths = defaultdict(list)
        for path in walk_images(self.folder):
            for name in (Path(path).name, Path(path).stem):
                paths[folded(name)].append(path)
        return paths
