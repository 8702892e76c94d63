"""A data file split into columns of text, before anything is known of their meaning."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from statistics import median_low

import numpy as np

from pkcore.arrays import Ints
from pkcore.data.cells import Cells, Notation, decimal_mark
from pkcore.data.layout import RESERVED, Layout
from pkcore.errors import InputError
from pkcore.text import read_text

HEAD = 200  # lines in which the header and the separator are looked for
MAX_COLUMNS = 2000
_VALUE = re.compile(r"\s*(?:\.|[+-]?[.,]?\d[\d.,:]*(?:[eEdD][+-]?\d+)?)\s*")
_NONMEM_SEPARATOR = re.compile(r" *[,\t] *| +")
_INNER_BLANK = re.compile(r"[^ ,\t] +[^ ,\t]")


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    header: tuple[str, ...]  # upper case; empty if there is none
    columns: Sequence[Cells]
    lines: Ints
    widths: Ints  # how many cells each row has, without empty ones past the header
    notation: Notation = field(default_factory=Notation)
    unit: str = "line"  # what `lines` counts
    skipped: Sequence[int] = ()  # lines that are neither records, comments nor the header
    commented: int = 0  # records behind a "#"
    padded: bool = True  # a short row can only lack its last cells


def column_name(cell: str) -> str:
    """Without a comment mark before it or a unit after it."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", cell.strip().lstrip("#@").strip()).upper()


def is_marked(text: str, comment: str) -> bool:
    if comment == "@":
        return re.match(r"\s*[A-Za-z@]", text) is not None
    return bool(comment) and text.startswith(comment)


def read_table(path: Path, layout: Layout, by_position: bool) -> Table:
    return split_table(read_text(path), str(path), layout, by_position)


def split_table(text: str, source: str, layout: Layout, by_position: bool) -> Table:
    lines = text.rstrip("\x1a").split("\n")  # DOS ends a file with Ctrl-Z
    separator = _separator(lines)
    head = [_split_line(line, separator) for line in lines[:HEAD]]
    start, header = _header(lines, head, layout)
    numbers, skipped, commented = _record_lines(lines, start, separator, layout.comment)
    if not numbers:
        raise InputError("The file has no data records. Check that it is the right file.", source)
    body = [lines[number - 1] for number in numbers]
    tabs_alone = separator == "\t" and (header or body[0].count("\t") + 1 >= len(layout.fields))
    rows, numbers = _rows(body, numbers, separator, source)
    if by_position and separator in ",\t":
        rows = _split_as_nonmem(rows, lines, numbers, commas=separator == "\t" and not tabs_alone)
    widths = np.fromiter(map(len, rows), np.int64, len(rows))
    if widths.max() > MAX_COLUMNS:
        raise InputError(f"A record has over {MAX_COLUMNS} fields. Remove the unused columns.", source)
    columns = [Cells.of(cells) for cells in zip_longest(*rows, fillvalue="")]
    if header:
        widths = np.minimum(widths, len(header))
        for position, column in enumerate(columns[len(header) :], len(header) + 1):
            widths[column.where(bool)] = position
    notation = Notation(decimal_mark(columns, "," if separator == ";" else "."), bare_exponents=by_position)
    return Table(
        source, header, columns, np.array(numbers), widths, notation, "line", skipped, commented, separator != " "
    )


def _separator(lines: Sequence[str]) -> str:
    sample = [re.sub(r'"[^"]*"', "x", line) for line in lines[:HEAD] if line.strip() and line[0] != "#"] or [""]
    count = {mark: median_low(line.strip(" ").count(mark) for line in sample[len(sample) // 2 :]) for mark in "\t;|,"}
    # With decimal commas, a line has at most one comma for each field.
    return next((mark for mark in "\t;|," if count[mark] and count[mark] + 1 >= count[","]), " ")


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([_blanks(line, separator)], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def _blanks(line: str, separator: str) -> str:
    return line.strip().replace("\t", " ") if separator == " " else line


def _count_values(cells: Sequence[str]) -> int:
    return sum(_VALUE.fullmatch(cell) is not None for cell in cells)


def _header(lines: Sequence[str], head: Sequence[Sequence[str]], layout: Layout) -> tuple[int, tuple[str, ...]]:
    """The header's line, from 1, and its names: above the first record, the line with most names that are known."""
    known = RESERVED | {name for item in layout.fields for name in (item.name, item.synonym) if name}
    known |= {name for _, name in layout.renamed}
    best: tuple[int, int, tuple[str, ...]] = (0, 0, ())
    for number, (line, cells) in enumerate(zip(lines, head, strict=False), 1):
        names = tuple(map(column_name, cells))
        score, values = _score(names, known), _count_values(cells)
        if score > max(best[0], values):
            best = (score, number, names)
        elif 2 * values > sum(map(bool, names)) > 1 and not (line[0] == "#" or is_marked(line, layout.comment)):
            break
    _, number, names = best
    if names and not names[0] and head[number - 1][0].strip() and "," not in lines[number - 1]:
        names = names[1:]  # "# ID TIME"
    while names and not names[-1]:
        names = names[:-1]
    return number, names


def _score(names: Sequence[str], known: Collection[str]) -> int:
    return len({name for name in names if name in known}) if sum(map(bool, names)) > 1 else 0


def _record_lines(lines: Sequence[str], header: int, separator: str, comment: str) -> tuple[list[int], list[int], int]:
    """The lines that hold records; those passed over without a comment mark; how many records are behind a "#"."""
    records: list[int] = []
    skipped, commented = [], 0
    for number, line in enumerate(lines, 1):
        if records and line.lstrip(' .,"')[:1].isdigit():
            records.append(number)
        elif line.strip(' \t,;|"') and number != header:
            cells = _split_line(line, separator)
            values, hashed = _count_values(cells), cells[0].lstrip().startswith("#")
            if hashed:
                commented += values > 1 and number > header
            elif is_marked(line, comment) and (values < 2 or number < header):
                continue
            elif number < header or not (values or (records and tuple(cells) != _cells_of(lines, header, separator))):
                skipped.append(number)
            else:
                records.append(number)
    return records, skipped, commented


def _cells_of(lines: Sequence[str], number: int, separator: str) -> tuple[str, ...]:
    return tuple(_split_line(lines[number - 1], separator)) if number else ()


def _rows(body: list[str], numbers: list[int], separator: str, source: str) -> tuple[list[list[str]], list[int]]:
    """The cells of each record, and the line on which it starts."""
    if '"' not in "".join(body):
        return [line.split(None if separator == " " else separator) for line in body], numbers
    reader = csv.reader((_blanks(line, separator) for line in body), delimiter=separator, skipinitialspace=True)
    rows, starts, done = [], [], 0
    try:
        for row in reader:
            # A quoted cell may run over several lines, but not over whole records.
            if any(_count_values(line.split(separator)) > 1 for line in body[done : reader.line_num][1:-1]) or (
                reader.line_num > done + 1 and any(cell.count(separator) >= len(row) - 1 for cell in row)
            ):
                raise csv.Error
            rows.append(row)
            starts.append(numbers[done])
            done = reader.line_num
    except csv.Error:
        raise InputError("A quotation mark is not closed. Close or remove it.", source, numbers[done]) from None
    return rows, starts


def _split_as_nonmem(rows: list[list[str]], lines: Sequence[str], numbers: list[int], commas: bool) -> list[list[str]]:
    """NM-TRAN takes blanks, tabs and commas alike for separators, even within one line."""
    for row, number in enumerate(numbers):
        line = lines[number - 1]
        mixed = (" " in line and _INNER_BLANK.search(line)) or (commas and "," in line)
        if mixed and '"' not in line:
            rows[row] = _NONMEM_SEPARATOR.split(line.strip(" "))
    return rows
