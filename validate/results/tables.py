"""Tables of results."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from validate.results.base import Stored

Value = bool | int | float | str | None


class Table(Stored):
    name: str
    caption: str
    columns: list[str]
    rows: list[list[Value]]
    listing: bool = False  # a row for each observation or replicate: saved as CSV, but not printed in the report
    key: bool = False  # in the body of the report, and not in an appendix

    @classmethod
    def of(cls, name: str, caption: str, columns: Mapping[str, Any], listing: bool = False, key: bool = False) -> Self:
        """Each column is an array or a sequence."""
        rows = list(map(list, zip(*map(_values, columns.values()), strict=True)))
        return cls.model_construct(
            name=name, caption=caption, columns=list(columns), rows=rows, listing=listing, key=key
        )

    def column(self, name: str) -> list[Value]:
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    @property
    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def labelled(self, labels: Mapping[str, str]) -> Self:
        """With leading columns that are the same in every row."""
        rows = [[*labels.values(), *row] for row in self.rows]
        return self.model_copy(update={"columns": [*labels, *self.columns], "rows": rows})


def stack(tables: Sequence[Table]) -> list[Table]:
    """Joins the tables that share a name, one below the other."""
    joined: dict[str, Table] = {}
    for table in tables:
        if (first := joined.get(table.name)) and first.columns != table.columns:
            raise ValueError(f'the tables named "{table.name}" must have the same columns')
        joined[table.name] = first.model_copy(update={"rows": first.rows + table.rows}) if first else table
    return list(joined.values())


def _values(column: Any) -> Iterable[Value]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "bif":
        return list(np.where(np.isfinite(column), column.astype(object), np.array(None)).tolist())
    values = (cell.item() if hasattr(cell, "item") else cell for cell in column)
    return (None if isinstance(value, float) and not math.isfinite(value) else value for value in values)
