"""The tables of the results, as CSV files."""

from collections.abc import Iterator
from pathlib import Path

from validate.csv_text import csv_text
from validate.files import write_bytes
from validate.report.naming import Names
from validate.results.record import Item, Results
from validate.results.tables import Table


def table_files(results: Results) -> dict[str, Table]:
    names = Names(".csv")
    return {names.new(*words, table.name): table for words, table in _tables(results)}


def _tables(results: Results) -> Iterator[tuple[list[str], Table]]:
    fields = [*Item.model_fields, "verdict", "n_subjects", "n_observations", "message"]
    rows = [[getattr(outcome, field) for field in fields] for outcome in results.checks]
    rows += [[*dict(item).values(), "not run", None, None, ""] for item in results.not_run]
    yield [], Table(name="verdicts", caption="Every verdict.", columns=fields, rows=rows)
    yield [], _metrics(results)
    yield from (([], table) for table in [results.run_record] if table)
    for data in results.data:
        yield from ((["data", data.name, data.model], table) for table in data.tables)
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
    write_bytes(path, csv_text([table.columns, *table.rows], ending="\r\n").encode())
