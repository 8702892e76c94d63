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


SHEET = [["ID", "TIME", "AMT", "DV", "WT"], [1, 0, 5, None, 70], [1, 2, None, 1.5, 70]]
OTHER_SHEETS = {
    "dictionary": [["Column", "Meaning"], ["ID", "Subject"], ["TIME", "Hours"], ["DV", "mg/L"], ["WT", "kg"]],
    "dictionary across": [SHEET[0], ["Subject", "Hours", "Dose", "Level", "Weight"]],
    "notes": [["Locked in May"]],
    "without the covariate": [row[:-1] for row in SHEET],
    "numbers alone": SHEET[1:],
}


@pytest.mark.parametrize("fields", ["", "ID TIME AMT DV WT"])
@pytest.mark.parametrize("other", OTHER_SHEETS)
def test_the_one_sheet_with_the_models_columns_is_read(model_of, tmp_path, fields, other):
    data = read_data(model_of(CLEAN, fields, reads=["WT"]), workbook(tmp_path / "a.xlsx", OTHER_SHEETS[other], SHEET))
    assert data.columns["DV"].tolist() == [0, 1.5]
    assert data.findings == (
        """Of the sheets "Sheet1", "Sheet2", only "Sheet2" has the model's columns, and was read.""",
    )


def test_the_sheet_is_found_by_renamed_columns_and_without_a_flag_that_is_supplied(model_of, tmp_path):
    sheet = [["ID", "TIME", "AMT", "CONC"], [1, 0, 5, None], [1, 2, None, "<1"]]
    path = workbook(tmp_path / "a.xlsx", sheet, OTHER_SHEETS["dictionary"])
    assert read_data(model_of(CLEAN, reads=["BLQ"]), path, rename={"DV": "CONC"}).columns["BLQ"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([SHEET, [["Notes"]], SHEET], r'Several sheets \("Sheet1", "Sheet3"\)'),
        ([[["ID"]], [["ID"]]], r'No sheet \("Sheet1", "Sheet2"\)'),
        ([], "is empty"),
    ],
)
def test_a_workbook_without_one_such_sheet_is_refused(model_of, tmp_path, sheets, cause):
    with pytest.raises(InputError, match=cause):
        read_data(model_of(CLEAN), workbook(tmp_path / "a.xlsx", *sheets))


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
