"""CSV files of measurements, read as people and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from ..errors import RecordingError
from ..models.geometry import Array

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100
_UNIT_SPELLINGS = {
    "s": ("s", "sec", "secs", "second", "seconds"),
    "m": ("m", "metre", "metres", "meter", "meters"),
    "rad": ("rad", "rads", "radian", "radians"),
}
_NAME_AND_UNIT = re.compile(r"(.*?)(?:[ _]*[(\[](.*)[)\]])?", re.DOTALL)
# A row that starts with a spreadsheet's #N/A or #DIV/0! is bad data, and no comment.
_COMMENT = re.compile(r"\s*#(?![A-Z/0#]*[!?]?[,;\t|])")
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Table:
    """The known columns of one file. Other columns, titles, comments and empty rows are passed."""

    def __init__(self, path: Path, units: Mapping[str, str], required: Sequence[str]) -> None:
        """`units` has every known column, with "" for a column of labels."""
        self.path = path
        self.lines: list[int] = []
        self._units = units
        self._cells: dict[str, list[str]] = {}
        try:
            with path.open(encoding="utf-8-sig", errors="backslashreplace", newline="") as stream:
                self._read(stream, required)
        except OSError as error:
            raise RecordingError(f"{path}: {error.strerror}") from None
        self._check_decimal_marks()
        for name, cells in self._cells.items():
            if not units[name]:
                cells[:] = [_WHOLE_NUMBER.sub(r"\1", cell) for cell in cells]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def error(self, row: int, cause: str) -> RecordingError:
        return self._error_at(self.lines[row], cause)

    def refuse(self, bad: Array, column: str, cause: str) -> None:
        """Raise for the first row that `bad` marks."""
        if bad.any():
            row = int(bad.argmax())
            raise self.error(row, f"{column} {self.labels(column)[row] or 'is empty:'} {cause}")

    def labels(self, column: str, absent: str = "") -> list[str]:
        return self._cells.get(column, [absent] * len(self))

    def numbers(self, column: str, optional: bool = False) -> Array:
        """Finite values; where `optional`, NaN for an empty cell or an absent column."""
        values = np.full(len(self), np.nan)
        for row, text in enumerate(self.labels(column)):
            if text:
                values[row] = self.number(row, column, text)
            elif not optional:
                raise self.error(row, f"{column} is empty")
        return values

    def number(self, row: int, column: str, text: str) -> float:
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            unit = self._units[column]
            raise self.error(row, f"{column} must be a plain finite number ({unit}), got {text!r}")
        return value

    def _error_at(self, line: int, cause: str) -> RecordingError:
        return RecordingError(f"{self.path}, line {line}: {cause}")

    def _read(self, stream: TextIO, required: Sequence[str]) -> None:
        header_line, header = self._find_header(stream, required)
        places: dict[str, int] = {}
        for place, (name, unit) in enumerate(map(_name_and_unit, header)):
            if name not in self._units:
                continue
            wanted = self._units[name]
            if name in places:
                raise self._error_at(header_line, f"two columns are called {name}")
            if unit and unit not in _UNIT_SPELLINGS.get(wanted, (unit,)):
                raise self._error_at(header_line, f"{name} must be in {wanted}, not {unit}")
            places[name] = place
        self._cells = {name: [] for name in places}
        for line, cells in self._rows(stream, header_line):
            if cells == header:
                continue  # Files that were joined end to end.
            if len(cells) > len(header):
                hint = "; is a comma both separator and decimal mark?" * (self._separator == ",")
                raise self._error_at(line, f"{len(cells)} values for {len(header)} columns{hint}")
            self.lines.append(line)
            for name, place in places.items():
                self._cells[name].append(cells[place] if place < len(cells) else "")

    def _find_header(self, stream: TextIO, required: Sequence[str]) -> tuple[int, list[str]]:
        if not self.path.stat().st_size:
            raise RecordingError(f"{self.path}: is empty; the header needs {','.join(required)}")
        best_line, missing = 1, list(required)
        for line in range(1, _HEADER_WITHIN + 1):
            # NumPy's savetxt puts "# " before the header.
            text = stream.readline(csv.field_size_limit()).lstrip("#% ")
            if "\0" in text:
                raise self._error_at(line, "is not UTF-8 text; save the file as CSV in UTF-8")
            for separator in _SEPARATORS:
                cells = _trim(next(csv.reader([text], delimiter=separator, skipinitialspace=True)))
                names = [_name_and_unit(cell)[0] for cell in cells]
                absent = [name for name in required if name not in names]
                # A title such as "Time and range log" is no header.
                if not absent and (separator != " " or set(names) <= set(self._units)):
                    self._separator = separator
                    return line, cells
                if 0 < len(absent) < len(missing):
                    best_line, missing = line, absent
        raise self._error_at(
            best_line,
            f"no column called {' or '.join(missing)}; the header needs {','.join(required)}",
        )

    def _rows(self, stream: TextIO, header_line: int) -> Iterator[tuple[int, list[str]]]:
        # Comments are blanked first, since a quote in one would swallow the rows below it.
        texts = ("" if _COMMENT.match(text) else text for text in stream)
        reader = csv.reader(texts, delimiter=self._separator, skipinitialspace=True)
        line = header_line + 1
        try:
            for cells in map(_trim, reader):
                if reader.line_num + header_line > line and any(
                    cell.count(self._separator) and "\n" in cell for cell in cells
                ):
                    raise self._error_at(line, "a quote opens here and takes in the rows below")
                if cells:
                    yield line, cells
                line = header_line + reader.line_num + 1
        except csv.Error as error:
            raise self._error_at(line, str(error)) from None

    def _check_decimal_marks(self) -> None:
        """A comma in a number is read as a decimal mark, so refuse one that may be no such."""
        numeric = [(name, cells) for name, cells in self._cells.items() if self._units[name]]
        commas = [
            (row, name, text)
            for name, cells in numeric
            for row, text in enumerate(cells)
            if "," in text
        ]
        if not commas:
            return
        row, name, text = min(commas)
        if any("." in cell for _, cells in numeric for cell in cells):
            raise self.error(
                row, f"{name} {text!r} has a comma, and other numbers a point; use one decimal mark"
            )
        if self._separator != ";" and all(_MAY_BE_THOUSANDS.fullmatch(c[2]) for c in commas):
            raise self.error(
                row, f"in {name} {text!r} the comma may mark decimals or thousands; use a point"
            )


def _trim(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name_and_unit(heading: str) -> tuple[str, str]:
    """("sensor_x", "m") for "Sensor X [m]"."""
    match = _NAME_AND_UNIT.fullmatch(heading.lower())
    assert match is not None
    return re.sub(r"[\s-]+", "_", match[1]), (match[2] or "").strip()
