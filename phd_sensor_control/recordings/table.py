"""CSV files of measurements, read as people and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import re
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from ..errors import RecordingError
from ..models.geometry import Array

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 100
_ROWS_AT_ONCE = 1000
_UNIT_SPELLINGS = {"s": "s|sec(ond)?s?", "m": "m|met(re|er)s?", "rad": "rad(ian)?s?"}
# A row that starts with a spreadsheet's #N/A or #DIV/0! is bad data, and no comment.
_COMMENT = re.compile(r"\s*#(?![A-Z/0#]*[!?]?[,;\t|])")
_WHOLE = re.compile(r"^(\d+)[.,]0+$")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Table:
    """The known columns of one file. Other columns, titles, comments and empty rows are passed."""

    def __init__(self, path: Path, units: Mapping[str, str], required: Sequence[str]) -> None:
        """`units` has every known column, with "" for a column of labels."""
        self.path, self._units = path, units
        try:
            with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
                self._read((line.removesuffix("\n") for line in file), required)
        except OSError as error:
            raise RecordingError(f"{path}: {error.strerror}") from None

    def _read(self, texts: Iterator[str], required: Sequence[str]) -> None:
        units, first = self._units, list(islice(texts, _HEADER_WITHIN))
        if not first:
            raise RecordingError(f"{self.path}: is empty; the header needs {','.join(required)}")
        start, separator, header = self._find_header(first, required)
        self.lines = array("q")
        self._cells: dict[str, list[str]] = {}
        names = [_name_and_unit(heading) for heading in header]
        for name, unit in names:
            if name in self._cells:
                raise self._error_at(start, f"two columns are called {name}")
            if name in units:
                if unit and not re.fullmatch(_UNIT_SPELLINGS.get(units[name], ".*"), unit):
                    raise self._error_at(start, f"{name} must be in {units[name]}, not {unit}")
                self._cells[name] = []
        rows = self._rows(chain(first[start:], texts), start, separator, header)
        while batch := dict(islice(rows, _ROWS_AT_ONCE)):
            self.lines.extend(batch)
            for name, *cells in zip_longest([n for n, _ in names], *batch.values(), fillvalue=""):
                if name in units:
                    self._cells[name] += cells if units[name] else _as_labels(cells)
        self._check_decimal_marks(separator)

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
        if optional and column not in self:
            return np.broadcast_to(np.nan, len(self))
        with suppress(ValueError):
            if np.isfinite(values := np.array(self.labels(column), dtype=float)).all():
                return values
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

    def _find_header(self, texts: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
        """Its line, its separator and its cells."""
        best_line, missing, found = 1, list(required), set[str]()
        for line, text in enumerate(texts, start=1):
            if "\0" in text:
                raise self._error_at(line, "is not UTF-8 text; save the file as CSV in UTF-8")
            # NumPy's savetxt puts "# " before the header.
            text = text.lstrip("#% ")[: csv.field_size_limit()]
            for separator in _SEPARATORS:
                cells = _trim(next(csv.reader([text], delimiter=separator, skipinitialspace=True)))
                names = {_name_and_unit(cell)[0] for cell in cells}
                absent = [name for name in required if name not in names]
                # A title such as "Time and range log" is no header.
                if not absent and (separator != " " or names <= set(self._units)):
                    return line, separator, cells
                if 0 < len(absent) < len(missing):
                    best_line, missing, found = line, absent, names
        cause = f"no column called {' or '.join(missing)}; the header needs {','.join(required)}"
        hint = ". For signal strength, use --config rssi" * ("rssi" in found and "range" in missing)
        raise self._error_at(best_line, cause + hint)

    def _rows(
        self, texts: Iterator[str], start: int, separator: str, header: list[str]
    ) -> Iterator[tuple[int, list[str]]]:
        # Comments are blanked first, since a quote in one would swallow the rows below it.
        body = ("" if _COMMENT.match(text) else text + "\n" for text in texts)
        reader, line = csv.reader(body, delimiter=separator, skipinitialspace=True), start + 1
        try:
            for cells in map(_trim, reader):
                spans_lines = start + reader.line_num > line
                if spans_lines and any("\n" in cell and separator in cell for cell in cells):
                    raise csv.Error("a quote opens here and takes in the rows below")
                if len(cells) > len(header):
                    hint = "; is a comma both separator and decimal mark?" * (separator == ",")
                    raise csv.Error(f"{len(cells)} values for {len(header)} columns{hint}")
                if cells and cells != header:  # Files that were joined end to end repeat it.
                    yield line, cells
                line = start + reader.line_num + 1
        except csv.Error as error:
            raise self._error_at(line, str(error)) from None

    def _check_decimal_marks(self, separator: str) -> None:
        """A comma in a number is read as a decimal mark, so refuse one that may be no such."""
        numeric = [(name, cells) for name, cells in self._cells.items() if self._units[name]]
        commas = [(row, n, c) for n, cells in numeric for row, c in enumerate(cells) if "," in c]
        if not commas:
            return
        row, name, text = min(commas)
        if any("." in cell for _, cells in numeric for cell in cells):
            cause = "has a comma, and other numbers a point; use one decimal mark"
            raise self.error(row, f"{name} {text!r} {cause}")
        if separator != ";" and all(_MAY_BE_THOUSANDS.fullmatch(cell) for *_, cell in commas):
            cause = "has a comma that may mark decimals or thousands; use a point"
            raise self.error(row, f"{name} {text!r} {cause}")


def _as_labels(cells: list[str]) -> list[str]:
    """The label 1.0 is the label 1."""
    labels = {cell: sys.intern(_WHOLE.sub(r"\1", cell)) for cell in set(cells)}
    return [labels[cell] for cell in cells]


def _trim(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name_and_unit(heading: str) -> tuple[str, str]:
    """("sensor_x", "m") for "Sensor X [m]"."""
    with_unit = re.fullmatch(r"([^(\[]*)[(\[](.*)[)\]]", heading.lower(), re.DOTALL)
    name, unit = (with_unit[1].rstrip(" _"), with_unit[2]) if with_unit else (heading.lower(), "")
    return re.sub(r"[\s-]+", "_", name), unit.strip()
