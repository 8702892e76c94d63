"""From a data file or frame to the checked records of one model."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from pandas import DataFrame

from pkcore.arrays import Floats, Mask
from pkcore.data import covariates, events, matching, oddities, quantification, timing
from pkcore.data.cells import Cells
from pkcore.data.dataset import Dataset, new_individual
from pkcore.data.filters import Selection
from pkcore.data.matching import Item
from pkcore.data.problems import Problems
from pkcore.data.routing import RESETS
from pkcore.data.table import TextTable, column_name, read_header, read_table
from pkcore.data.values import Converter, elapsed, has_clock, translated
from pkcore.errors import InputError
from pkcore.model import graph
from pkcore.model.definition import Model
from pkcore.model.layout import DATE_ITEMS, EVENT_ITEMS, RESERVED, Layout
from pkcore.spelling import suggestion
lazy from pkcore.data.binary import binary_table
lazy from pkcore.data.frames import frame_table

BINARY_SUFFIXES = (".parquet", ".xpt", ".xlsx", ".xlsm", ".xls", ".ods")

MOST_CODES = 12


def read_data(
    model: Model,
    source: str | os.PathLike[str] | DataFrame | None = None,
    *,
    rename: Mapping[str, str] | None = None,
    lloq: float | None = None,
) -> Dataset:
    """The records of `source`, or of the model's own file, that the model's filters keep.

    `rename` gives the heading for each of the model's names. `lloq` is the limit for a DV such as BLQ.
    """
    renamed = dict(model.layout.renamed) | {column_name(a): column_name(b) for a, b in (rename or {}).items()}
    layout = replace(model.layout, renamed=tuple(renamed.items()), lloq=model.layout.lloq if lloq is None else lloq)
    read = graph.columns([*model.expressions, *(rule.test for rule in (*layout.required, *layout.remarked))])
    findings: list[str] = []
    suits = partial(_has_columns, layout, _needed(model, read) - quantification.FLAGS)
    table, own_file = _table(layout, layout.path if source is None else source, suits, findings)
    problems = Problems(table.source, table.unit, table.lines, findings=findings)
    items = _items(table, layout, own_file, findings)
    blank = Cells([""], np.zeros(len(table.lines), np.int64))
    cells = {item: table.columns[item.position] if item.position < len(table.columns) else blank for item in items}
    cells |= quantification.flags(cells, layout, read)
    items = list(cells)

    named = {name: cells[item] for item in sorted(items, key=lambda i: not i.field.dropped) for name in item.names}
    selection = Selection(named, layout, table.notation, problems, own_file)
    selection.apply(next((cells[item] for item in items if layout.fields[:1] == (item.field,)), None))
    _check_shape(table, selection.kept, own_file, problems)
    problems.lines = table.lines[selection.kept]
    oddities.note_flagged(table, selection.kept, problems)

    usable = {item: cells[origin].take(selection.kept) for origin, item in matching.usable(items)}
    _check_present(model, table, usable, read, own_file)
    exclusions = ({"#": table.commented} if table.commented else {}) | selection.exclusions
    convert = Converter(layout, table.notation, problems)
    data = _dataset(model, usable, read, convert, exclusions)
    taken = {item.position for item in usable if item.field.name in data.columns}
    others = {
        name: _as_written(column.take(selection.kept), convert)
        for position, (name, column) in enumerate(zip(table.header, table.columns, strict=False))
        if name and position not in taken and name not in data.columns
    }
    return replace(data, others=others)


def _as_written(cells: Cells, convert: Converter) -> NDArray[Any]:
    """A measure keeps its numbers, with NaN for a remark among them. Codes that are partly text stay text."""
    numbers = convert.lenient(cells)
    unread = np.isnan(numbers)
    is_measure = unread.mean() < 0.5 and len(np.unique(numbers)) > MOST_CODES
    return numbers if is_measure or not unread.any() else np.array(cells.texts, object)[cells.codes]


def _table(
    layout: Layout,
    source: str | os.PathLike[str] | DataFrame | None,
    suits: Callable[[TextTable], bool],
    findings: list[str],
) -> tuple[TextTable, bool]:
    """The table, and whether it is the file that a control stream names."""
    if source is None:
        raise InputError("The model names no data file. Give one.")
    if not isinstance(source, str | os.PathLike):
        return frame_table(source), False
    path = Path(source)
    if path.suffix.lower() in BINARY_SUFFIXES:
        return binary_table(path, layout, suits, findings), False
    by_position = bool(layout.fields) and not layout.renamed
    own_file = by_position and layout.path is not None and path.resolve() == layout.path.resolve()
    return read_table(path, layout, own_file), own_file


def _items(table: TextTable, layout: Layout, own_file: bool, findings: list[str]) -> list[Item]:
    if own_file:
        return matching.by_position(table, layout, findings)
    if table.header:
        if not layout.fields:
            return matching.by_header(table, layout)
        return matching.by_name(table, layout, _own_header(layout), findings)
    if not layout.fields or layout.renamed or table.lines[0] > 1:
        raise InputError("No header names the columns. Add one, with ID, TIME and DV among its names.", table.source)
    findings.append("The file has no header, so its columns were taken in the order of $INPUT.")
    return matching.by_position(table, layout, findings)


def _own_header(layout: Layout) -> Sequence[str]:
    if layout.path is None or not layout.path.is_file() or layout.path.suffix.lower() in BINARY_SUFFIXES:
        return ()
    return read_header(layout.path, layout)


def _check_shape(table: TextTable, kept: Mask, own_file: bool, problems: Problems) -> None:
    if table.skipped:
        problems.findings.append(f"{problems.place(np.array(table.skipped))}: not a record, and passed over.")
    if not table.header:
        return
    long, short = kept & table.long, kept & table.short
    count = f"the record has {{}} fields and the header {len(table.header)}."
    widths = table.widths.astype(float)
    if own_file:
        problems.finding(long | short, f"{count} It is read by position; blanks separate fields, as in NONMEM.", widths)
        return
    problems.fault(long, f"{count} Name every column, and quote any cell that holds the separator.", widths)
    if table.padded:
        problems.finding(short, f"{count} The last ones are taken as missing.", widths)
    else:
        problems.fault(short, f'{count} Write "." for a missing value.', widths)


def _needed(model: Model, read: set[str]) -> set[str]:
    fields = model.layout.fields
    supplied = {name for f in fields if f.name in EVENT_ITEMS for name in matching.names_of(f)}
    needed = {"DV", *(read - {"NEWIND", *EVENT_ITEMS, *supplied})}
    needed |= {"TIME"} if model.system else set()
    needed |= {f.name for f in fields if f.name in DATE_ITEMS or (f.name in ("ID", "L2") and not f.dropped)}
    return needed if fields else needed | {"ID"}


def _has_columns(layout: Layout, needed: set[str], table: TextTable) -> bool:
    """By name: a sheet without a header could hold anything."""
    items = _items(table, layout, own_file=False, findings=[]) if table.header else []
    return needed <= {name for item in items for name in item.names}


def _check_present(model: Model, table: TextTable, items: Collection[Item], read: set[str], own_file: bool) -> None:
    needed, present = _needed(model, read), {name for item in items for name in item.names}
    if absent := sorted(needed - present):
        listed = ", ".join(
            name + suggestion(name, set(table.header) - needed, " (did you mean {}?)") for name in absent
        )
        raise InputError(f"The model needs columns that the data lack: {listed}. Add or rename them.", table.source)
    if not own_file:
        used = (needed | RESERVED) & {item.field.name for item in items}
        twice = {name for name in used if table.header.count(name) > 1}
        if twice and table.header != tuple(_own_header(model.layout) if model.layout.fields else ()):
            raise InputError(f"Several columns are named {', '.join(sorted(twice))}. Keep one.", table.source)


def _dataset(
    model: Model, items: Mapping[Item, Cells], read: set[str], convert: Converter, exclusions: Mapping[str, int]
) -> Dataset:
    problems, size = convert.problems, len(convert.problems.lines)
    cells = {item.field.name: column for item, column in items.items()}
    given = _numbers(model, items, read, convert)
    given["ID"], text_ids = convert.ids(cells["ID"]) if "ID" in cells else (np.ones(size), False)
    columns = events.inferred(given, size, has_events=model.system is not None or not model.layout.fields)
    if model.layout.estimates_all:
        columns["MDV"] = columns["MDV"] % 100
    first = np.concatenate([[True], np.diff(np.nan_to_num(columns["ID"])) != 0])
    starts = np.append(np.flatnonzero(first), size)
    columns |= _times(model, items, columns, first, convert)
    columns["NEWIND"] = new_individual(starts)
    fields = (*model.layout.fields, *(item.field for item in items))
    synonyms = frozenset((f.name, f.synonym) for f in fields if f.synonym and not f.dropped and f.name in columns)
    columns |= {synonym: columns[name] for name, synonym in sorted(synonyms)}
    labels = tuple(cells["ID"][start] for start in starts[:-1]) if text_ids else ()
    data = Dataset(columns, starts, problems.lines, problems.source, exclusions, labels=labels, synonyms=synonyms)
    data = quantification.censored(model, data, cells, convert)
    oddities.note_oddities(items, data.columns, first, read, convert)
    _check_records(model, data, given, problems)
    return replace(data, findings=tuple(problems.findings))


def _check_records(model: Model, data: Dataset, given: Collection[str], problems: Problems) -> None:
    events.check_mdv(data.columns, problems)
    events.check_observation_count(data.observed, data.starts, problems)
    if model.system:
        events.check_events(data.columns, given, data.starts, model.system, problems)
        events.check_dosed(data.columns, "AMT" not in given, data.starts, model.system, problems)
        if not problems.faults:
            timing.check_timing(model, model.system, data.columns, problems)
    elif "MDV" not in given:
        events.note_observed_events(data.columns, problems)
    for rule in model.layout.required:
        problems.fault(data.values(rule.test) == 0, rule.text)
    for rule in model.layout.remarked:
        problems.finding(data.values(rule.test) != 0, rule.text)
    covariates.check_covariates(model, data, problems)
    problems.stop_at_faults()


def _numbers(model: Model, items: Mapping[Item, Cells], read: set[str], convert: Converter) -> dict[str, Floats]:
    columns = {}
    for item, cells in items.items():
        name = item.field.name
        if name == "CMT" and model.system:
            columns[name] = convert.compartments(cells, [c.name for c in model.system.compartments])
        elif name == "DV":
            columns[name] = convert.numbers(name, quantification.without_marks(cells))
        elif name == "ID":
            continue
        elif not read.isdisjoint(item.names) or (name not in DATE_ITEMS and (item.declared or name in RESERVED)):
            columns[name] = convert.numbers(name, cells)
        elif not np.isnan(values := convert.lenient(cells)).any() and name not in DATE_ITEMS:
            columns[name] = values
    return columns


def _times(
    model: Model, items: Mapping[Item, Cells], columns: Mapping[str, Floats], first: Mask, convert: Converter
) -> dict[str, Floats]:
    clocked = {item.field.name for item in items if item.field.name in ("TIME", "II") and has_clock(items[item])}
    hours = columns["TIME"]
    # Beside elapsed times, a date that $INPUT does not list is only a remark.
    times_of_day = "TIME" in clocked and hours.max() <= 24
    if date := next((i for i in items if i.field.name in DATE_ITEMS and (i.declared or times_of_day)), None):
        days = convert.days(date.field.name, items[date], date.declared)
        hours = hours + 24 * elapsed(days, first)
        clocked.add("TIME")
    if "TIME" in clocked:
        resets = np.isin(columns["EVID"], RESETS) & (model.system is not None)
        hours = elapsed(hours, first | resets)
    return translated({"TIME": hours, "II": columns["II"]}, model.layout, clocked)
