import pytest

from pkcore.data.dataset import concatenate
from pkcore.data.reading import read_data
from pkcore.errors import InputError
from pkcore.model import graph

TEXT = "1,0,5,0\n1,1,0,2\n2,0,6,0\n3,0,7,0\n3,2,0,4\n"


@pytest.fixture
def data(read):
    return read(TEXT, "ID TIME AMT DV=CP")


def test_values_of_an_expression(data):
    assert data.values(graph.column("TIME") * 2 + 1).tolist() == [1, 3, 1, 1, 5]
    assert data.values(graph.ONE).tolist() == [1] * 5
    with pytest.raises(InputError, match="TIME"):
        data.values(graph.column("TIM"))


def test_a_subject_taken_twice_is_two_subjects(data):
    taken = data.take([2, 2, 1])
    assert taken.starts.tolist() == [0, 2, 4, 5]
    assert taken.columns["AMT"].tolist() == [7, 0, 7, 0, 6]
    assert taken.columns["NEWIND"].tolist() == [0, 2, 1, 2, 1]
    assert taken.lines.tolist() == [4, 5, 4, 5, 3]


def test_a_replaced_column_takes_its_synonym_along(data):
    changed = data.with_columns(dv=9)
    assert changed.columns["CP"].tolist() == changed.columns["DV"].tolist() == [9] * 5
    assert data.columns["DV"][1] == 2


def test_concatenation_keeps_equal_ids_apart_and_common_columns_only(data):
    joined = concatenate([data.with_columns(X=1), data.take([2])])
    assert joined.ids.tolist() == [1, 2, 3, 3]
    assert joined.columns["NEWIND"].tolist() == [0, 2, 1, 1, 2, 1, 2]
    assert "X" not in joined.columns


def test_a_frame_reads_back_the_same(data, model_of):
    again = read_data(model_of(TEXT, "ID TIME AMT DV=CP"), data.frame())
    assert again.frame().sort_index(axis=1).equals(data.frame().sort_index(axis=1))
