"""Tables from Parquet, SAS transport files and workbooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from pkcore.data.frames import cell_text, frame_table
from pkcore.data.layout import Layout
from pkcore.data.table import Table, split_table
from pkcore.errors import InputError

TRANSPORT_BLOCK = 80  # bytes


def binary_table(path: Path, layout: Layout, suits: Callable[[Table], bool], findings: list[str]) -> Table:
    """Of several sheets, the only one that `suits` the model."""
    with _explained(path):
        match path.suffix.lower():
            case ".parquet":
                return frame_table(pd.read_parquet(path), str(path))
            case ".xpt":
                return frame_table(_transport_frame(path), str(path))
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    filled = {f'"{name}"': sheet for name, sheet in sheets.items() if not sheet.empty}
    if not filled:
        raise InputError("The workbook is empty. Check that it is the right file.", path)
    if len(filled) == 1:
        return _sheet_table(filled.popitem()[1], path, layout)
    suited = {}
    for name, sheet in filled.items():
        with suppress(InputError):  # a sheet of notes has no records
            if suits(table := _sheet_table(sheet, path, layout)):
                suited[name] = table
    if len(suited) != 1:
        which = f"Several sheets ({', '.join(suited)}) have" if suited else f"No sheet ({', '.join(filled)}) has"
        raise InputError(f"{which} the columns that the model needs. Save the data's sheet alone, or as CSV.", path)
    name, table = suited.popitem()
    findings.append(f"Of the sheets {', '.join(filled)}, only {name} has the model's columns, and was read.")
    return table


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(f"The file cannot be read ({error}). Save it as CSV.", path) from None


def _sheet_table(sheet: pd.DataFrame, path: Path, layout: Layout) -> Table:
    return split_table(sheet.map(cell_text).to_csv(header=False, index=False), str(path), layout, by_position=False)


def _transport_frame(path: Path) -> pd.DataFrame:
    import pyreadstat  # pandas' own reader takes blank text near the end for padding, and loses a record

    if path.stat().st_size % TRANSPORT_BLOCK:
        raise InputError("The file cannot be read: it is cut short, or no SAS transport file. Export it again.", path)
    return pd.DataFrame(pyreadstat.read_xport(path, encoding="cp1252", disable_datetime_conversion=True)[0])
