"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from ..errors import SkyprintError

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_LARGEST_BYTES = 256 * 2**20
# A spreadsheet set to semicolons starts a new cell after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')


@dataclass(frozen=True)
class Layout:
    #: Each accepted heading, in lower case, and the name that its column is read under.
    columns: Mapping[str, str]
    required: Sequence[str]
    most_rows: int
    #: Recognises a cell of data. With it, a file of just the required columns needs no header.
    is_data: Callable[[str], object] | None = None


def read_rows(path: Path, layout: Layout) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells of each row under the header."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise SkyprintError(f"{path} is larger than {_LARGEST_BYTES >> 20} MB")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
    except UnicodeDecodeError:
        raise SkyprintError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    start, delimiter, names = _header(path, lines, layout)
    if sum(bool(line.strip(_DELIMITERS + "\r\n")) for line in lines[start:]) > layout.most_rows:
        raise SkyprintError(f"{path} has more than {layout.most_rows:,} rows")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            following = start + reader.line_num + 1
            if following > line + 1 and _swallows_rows(cells, delimiter, len(names)):
                raise csv.Error("a quote is not closed")
            cells = [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise csv.Error(f"more cells than headings; quote those that hold {delimiter!r}")
            if any(cells):
                yield line, {n: cell for n, cell in zip(names, cells, strict=False) if n}
            line = following
    except csv.Error as error:
        raise SkyprintError(f"{path}, line {line}: {error}") from None


def _swallows_rows(cells: list[str], delimiter: str, width: int) -> bool:
    later_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(delimiter) >= width - 1 for line in later_lines)


def _header(path: Path, lines: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """Where the data start, the delimiter, and each column's name: empty if it is not ours."""
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            headings = (" ".join(re.findall(r"[^\W_]+", cell)).lower() for cell in cells)
            names = [layout.columns.get(heading, "") for heading in headings]
            if set(layout.required) <= set(names):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise SkyprintError(f"{path}, line {number}: two columns give `{twice[0]}`")
                return number, delimiter, names
            fits = len(cells) == len(layout.required)
            if fits and layout.is_data and any(layout.is_data(cell.strip()) for cell in cells):
                return number - 1, delimiter, list(layout.required)
    wanted = " and ".join(f"`{name}`" for name in layout.required)
    raise SkyprintError(f"{path} has no header line that names {wanted}")


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)


def as_text(cell: str) -> str:
    """The cell in a form that neither a spreadsheet nor a terminal will act on."""
    if not cell.isprintable():
        cell = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in cell)
    return _FORMULA.sub(r"\1'", cell)
