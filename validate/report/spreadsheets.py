"""The tables of the results, as CSV files."""

import csv
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from validate.files import replacing
from validate.results.record import Item, Results
from validate.results.tables import Table, Value


def table_files(results: Results) -> dict[str, Table]:
    files: dict[str, Table] = {}
    for words, table in _tables(results):
        stem = re.sub(r"\W+", "-", " ".join([*words, table.name]).lower()).strip("-")[:60]
        names = (f"{stem}-{n}.csv" if n > 1 else f"{stem}.csv" for n in count(1))
        files[next(name for name in names if name not in files)] = table
    return files


def _tables(results: Results) -> Iterator[tuple[list[str], Table]]:
    fields = [*Item.model_fields, "verdict", "n_subjects", "n_observations", "message"]
    rows = [[getattr(outcome, field) for field in fields] for outcome in results.checks]
    yield [], Table(name="verdicts", caption="Every verdict.", columns=fields, rows=rows)
    yield [], _metrics(results)
    for model in results.models:
        yield from (([model.name], table) for table in model.tables)
    for section in results.sections:
        yield from ((list(section.key), table) for table in section.tables)


def _metrics(results: Results) -> Table:
    rows = [
        [*(getattr(outcome, field) for field in Item.model_fields), name, value]
        + ([expected.low, expected.median, expected.high] if (expected := outcome.expected.get(name)) else [None] * 3)
        for outcome in results.checks
        for name, value in outcome.metrics.items()
    ]
    columns = [*Item.model_fields, "metric", "value", "expected_low", "expected_median", "expected_high"]
    return Table(name="metrics", caption="Every metric.", columns=columns, rows=rows)


def write_table(table: Table, path: Path) -> None:
    with replacing(path) as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, table.columns))
        writer.writerows(map(_cell, row) for row in table.rows)


def _cell(value: Value) -> Value:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
