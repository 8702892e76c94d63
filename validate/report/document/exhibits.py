"""Turns the tables and figures of the results into blocks."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from validate.report import drawing
from validate.report.document import layouts
from validate.report.document.blocks import Block, Column, Grid, GridCell, Paragraph, Picture
from validate.report.naming import named_figures
from validate.report.spreadsheets import table_files
from validate.results.figures import Figure
from validate.results.record import WHOLE, Results
from validate.results.tables import Table, Value
from validate.wording import listed, number

_MOST_ROWS, _MOST_COLUMNS = 80, 10


class Exhibits:
    def __init__(self, results: Results) -> None:
        self._units = results.units
        names = {each.name for data in results.data for each in data.endpoints}
        self._sole = names if len(names) == 1 else set()  # the only analyte need not be named
        self._files = {id(table): name for name, table in table_files(results).items()}
        self._stems = {id(figure): name for name, figure in named_figures(results).items()}

    def tables(self, tables: Sequence[Table], place: str = "") -> Iterator[Block]:
        for table in tables:
            if table.name == "parameters" and "group" in table.columns:
                yield layouts.parameters(table, _placed(table.caption, place))
            elif table.rows and not table.listing:
                yield from self._grids(table, _placed(table.caption, place))
        if listings := [f"tables/{self._files[id(table)]}" for table in tables if table.rows and table.listing]:
            yield Paragraph(f"Listed in full in {listed(listings)}.", style="aside")

    def _grids(self, table: Table, caption: str) -> Iterator[Grid]:
        """A wide table is cut into several, each with the leading columns of text."""
        numeric = [all(_is_numeric(row[i], i) for row in table.rows) for i in range(len(table.columns))]
        lead = min([*numeric, True].index(True), _MOST_COLUMNS // 2) or 1
        if len(table.rows) > _MOST_ROWS:
            caption += f" The first {_MOST_ROWS} of {len(table.rows)} rows; tables/{self._files[id(table)]} has all."
        cells = [[GridCell(_text(value)) for value in row] for row in table.rows[:_MOST_ROWS]]
        if 2 * len({row[0] for row in cells}) <= len(cells):  # the rows come in groups, and not alike by chance
            _join_repeats(cells, columns=lead - 1)
        for index, rest in enumerate(batches(range(lead, len(numeric)), _MOST_COLUMNS - lead) or [[]]):
            chosen = [i for i in [*range(lead), *rest] if not self._is_idle(table, i)]
            yield Grid(
                f"{caption} Further columns." if index else caption,
                [Column(_title(table.columns[i]), numeric[i]) for i in chosen],
                [[row[i] for i in chosen] for row in cells],
            )

    def _is_idle(self, table: Table, column: int) -> bool:
        title = table.columns[column]
        nothing = self._sole if title == "analyte" else {WHOLE if title == "stratum" else ""}
        return len(table.columns) > 2 and all(row[column] in nothing for row in table.rows)

    def figures(self, figures: Sequence[Figure], place: str = "") -> Iterator[Block]:
        for figure in figures:
            caption = _placed(
                figure.caption, place, None if figure.analyte in self._sole else figure.analyte, figure.stratum
            )
            for index, part in enumerate(drawing.parts(figure) if figure.panels else []):
                file = self._stems[id(figure)] + (f".part{index + 1}.svg" if index else ".svg")
                yield self._picture(part, f"{caption} Further panels." if index else caption, file)

    def _picture(self, figure: Figure, caption: str, file: str) -> Block:
        try:
            return Picture(caption, file, drawing.render(figure, self._units).decode())
        except (ValueError, IndexError, ArithmeticError) as error:  # a fault in one figure must not cost the report
            logging.getLogger("pkvalid").debug("%s was not drawn", file, exc_info=True)
            return Paragraph(f"{caption} ({error})", "This figure could not be drawn.", "note")


def divided[T: (Table, Figure)](exhibits: Sequence[T]) -> tuple[list[T], list[T]]:
    """Those for the body, and those for an appendix."""
    return [each for each in exhibits if each.key], [each for each in exhibits if not each.key]


def _placed(caption: str, *places: str | None) -> str:
    """An exhibit may be read far from its heading."""
    return f"For {place}. {caption}" if (place := ", ".join(filter(None, places))) else caption


def _join_repeats(rows: list[list[GridCell]], columns: int) -> None:
    """In the first columns, a label that holds for several rows is printed once."""
    for column in reversed(range(columns)):
        for _, run in groupby(rows, itemgetter(slice(column + 1))):
            first, *others = run
            first[column] = GridCell(first[column].text, height=1 + len(others))
            for row in others:
                row[column] = GridCell(height=0)


def _is_numeric(value: Value, column: int) -> bool:
    """So is a number with its range or its share, after the labels."""
    if isinstance(value, str):
        return column > 1 and bool(re.fullmatch(r"-|0|[-+.\de]+( \([-+.\de%]+( to [-+.\de]+)?\))?", value))
    return not isinstance(value, bool)


def _title(name: str) -> str:
    """A word gets a capital, and a symbol such as omega(CL) does not."""
    return name[0].upper() + name[1:] if re.match(r"[a-z]{2}[a-z:,-]*( |$)", name) and len(name) > 2 else name


def _text(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if value is None or isinstance(value, float) else str(value)


def batches[T](items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few as can be, and of about the same size."""
    count = -(-len(items) // most)
    size = -(-len(items) // max(count, 1))
    return [items[index * size : (index + 1) * size] for index in range(count)]
