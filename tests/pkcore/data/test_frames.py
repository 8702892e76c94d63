"""Binary files, written by other libraries than those that read them, give what the CSV file gives."""

import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mangling import SEEDED

from pkcore.data.reading import read_data
from pkcore.errors import InputError

CLEAN = "ID,TIME,AMT,DV,WT\nA1,0,1250,,70.5\nA1,0.1,0,2.25,70.5\nB2,0,100,,61\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def as_workbook(path):
    rows = FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()
    workbook(path, [["Study 7, final"], [], list(FRAME), *rows])


def as_transport(path):
    pyreadstat.write_xport(FRAME, str(path), file_format_version=5)


def as_parquet(path):
    FRAME.to_parquet(path)


@pytest.mark.parametrize(
    ("name", "write"), [("a.xlsx", as_workbook), ("a.XPT", as_transport), ("a.parquet", as_parquet)]
)
def test_each_format_gives_the_clean_result(model_of, tmp_path, name, write):
    model = model_of(CLEAN, "ID TIME AMT DV WT", comment="@")
    write(tmp_path / name)
    data, clean = read_data(model, tmp_path / name), read_data(model)
    assert data.labels == ("A1", "B2")
    pd.testing.assert_frame_equal(data.frame(), clean.frame(), check_exact=True)


def test_cells_of_dates_and_times_become_hours(model_of, tmp_path):
    day, clock = datetime.date, datetime.time
    rows = [[1, day(2024, 2, 28), clock(8), 5, None], [1, day(2024, 3, 1), clock(9, 30), None, 1]]
    path = workbook(tmp_path / "a.xlsx", [["ID", "DATE", "TIME", "AMT", "DV"], *rows])
    assert read_data(model_of(CLEAN), path).columns["TIME"].tolist() == [0, 49.5]


def test_a_workbook_of_several_sheets_is_refused(model_of, tmp_path):
    with pytest.raises(InputError, match="2 sheets"):
        read_data(model_of(CLEAN), workbook(tmp_path / "a.xlsx", [["ID"]], [["ID"]]))


@pytest.mark.parametrize("name", ["a.xlsx", "a.xpt", "a.parquet"])
def test_a_damaged_file_is_refused(model_of, saved, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_data(model_of(CLEAN), saved(CLEAN, name))


CELLS = st.sampled_from([0, 1, 2.5, -1, True, None, pd.NA, "", "x", "8:30", "<1", datetime.date(2020, 1, 2)])


@SEEDED
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(list(FRAME)), CELLS | st.floats()), max_size=3))
def test_any_frame_is_read_to_finite_numbers_or_refused(model_of, edits):
    frame = FRAME.astype(object)
    for row, name, value in edits:
        frame.loc[row, name] = value
    try:
        data = read_data(model_of(CLEAN, reads=["WT"]), frame.infer_objects())
    except InputError:
        return
    assert data.n_records == len(frame)
    assert all(np.isfinite(column).all() for column in data.columns.values())
