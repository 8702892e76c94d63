"""Tables from pandas, and from binary formats."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pkcore.data.cells import Cells
from pkcore.data.layout import Layout
from pkcore.data.table import Table, column_name, split_table
from pkcore.errors import InputError
from pkcore.limits import MOST_COLUMNS, MOST_RECORDS, require

TRANSPORT_BLOCK = 80  # bytes


def frame_table(frame: pd.DataFrame, source: str = "data frame") -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Data cannot be read from a {type(frame).__name__}. Give a path or a pandas DataFrame.")
    if frame.empty:
        raise InputError("There are no data records.", source)
    require(len(frame), MOST_RECORDS, "records", "Use a part of the data.", source)
    require(len(frame.columns), MOST_COLUMNS, "columns", "Remove the unused ones.", source)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=levels)
    header = tuple(column_name(str(name)) for name in frame.columns)
    columns = [_cells(column) for _, column in frame.items()]
    return Table(source, header, columns, np.arange(1, len(frame) + 1), np.full(len(frame), len(header)), unit="row")


def binary_table(path: Path, layout: Layout) -> Table:
    """Parquet, a SAS transport file, or a workbook with one sheet."""
    try:
        match path.suffix.lower():
            case ".parquet":
                return frame_table(pd.read_parquet(path), str(path))
            case ".xpt":
                return frame_table(_transport_frame(path), str(path))
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own, and may not be installed
        raise InputError(f"The file cannot be read ({error}). Save it as CSV.", path) from None
    filled = [sheet for sheet in sheets.values() if not sheet.empty]
    if len(filled) != 1:
        raise InputError(f"The workbook has {len(filled)} sheets with cells. Save the data alone, or as CSV.", path)
    return split_table(filled[0].map(_text).to_csv(header=False, index=False), str(path), layout, by_position=False)


def _transport_frame(path: Path) -> pd.DataFrame:
    import pyreadstat  # pandas' own reader takes blank text near the end for padding, and loses a record

    if path.stat().st_size % TRANSPORT_BLOCK:
        raise InputError("The file cannot be read: it is cut short, or no SAS transport file. Export it again.", path)
    return pd.DataFrame(pyreadstat.read_xport(path, encoding="cp1252", disable_datetime_conversion=True)[0])


def _cells(column: "pd.Series[Any]") -> Cells:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return Cells([_text(value) for value in values.tolist()], codes.astype(np.int64))


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, bool | np.bool_) else str(value).strip()
