"""The tables that have a layout of their own: the parameters, and the run record."""

from itertools import groupby
from typing import Any

from validate.report.document.blocks import Column, Grid, GridCell
from validate.results.tables import Table
from validate.wording import number, significant

_GROUPS = {
    "structural": "Structural model",
    "covariate": "Covariate effects",
    "between subjects": "Variability between subjects",
    "between occasions": "Variability between occasions",
    "residual": "Residual error",
}


def parameters(table: Table, caption: str) -> Grid:
    rows = table.records
    columns = {
        "Estimate": [significant(row["estimate"]) for row in rows],
        "RSE (%)": [_fixed(row.get("RSE (%)"), 1) for row in rows],
        "95% CI": [_interval(row, "") for row in rows],
        "Bootstrap 95% CI": [_interval(row, "bootstrap ") for row in rows],
        "Approximate bootstrap 95% CI": [_interval(row, "approximate bootstrap ") for row in rows],
        "SIR 95% CI": [_interval(row, "SIR ") for row in rows],
        "Variability": list(map(_variability, rows)),
        "Shrinkage (%)": [_fixed(row.get("shrinkage (%)"), 1) for row in rows],
    }
    columns = {title: texts for title, texts in columns.items() if any(texts)}
    cells: list[list[GridCell]] = []
    for group, members in groupby(enumerate(rows), lambda entry: entry[1]["group"]):
        cells.append(
            [GridCell(_GROUPS[group], style="group", width=1 + len(columns)), *[GridCell(height=0)] * len(columns)]
        )
        for k, row in members:
            name = f"{row['parameter']} ({row['unit']})" if row["unit"] else str(row["parameter"])
            detail = "; ".join(
                str(each) for each in (row["description"], row["transformation"]) if each not in ("", "Covariance")
            )
            cells.append([GridCell(name, detail), *(GridCell(texts[k]) for texts in columns.values())])
    return Grid(caption, [Column("Parameter", wide=True), *(Column(title, numeric=True) for title in columns)], cells)


def run_record(table: Table, caption: str) -> Grid:
    titles = "Run", "Parent", "Description", "Objective", "Change", "Parameters", "Condition number", "Status"
    columns = [Column(title, numeric=3 <= k < 7, wide=k == 2) for k, title in enumerate(titles)]
    rows = [
        [
            GridCell(str(text))
            for text in (*row[:3], *(_fixed(each, 3) for each in row[3:5]), _fixed(row[5], 0), _rounded(row[6]), row[7])
        ]
        for row in table.rows
    ]
    return Grid(caption, columns, rows)


def _fixed(value: Any, decimals: int) -> str:
    return "" if value is None else f"{value:z.{decimals}f}" if abs(value) < 1e9 else number(value)


def _rounded(value: Any) -> str:
    return "" if value is None else number(value)


def _interval(row: dict[str, Any], origin: str) -> str:
    low, high = row.get(f"{origin}2.5%"), row.get(f"{origin}97.5%")
    return (
        "" if low is None else f"{significant(low)}, {significant(high) if high is not None and high < 1e12 else '∞'}"
    )


def _variability(row: dict[str, Any]) -> str:
    if row["CV (%)"] is not None:
        return f"CV {significant(row['CV (%)'])}%"
    if (value := row["SD or correlation"]) is None:
        return ""
    return f"r {value:z.2f}" if ", " in row["parameter"] else f"SD {significant(value)}"
