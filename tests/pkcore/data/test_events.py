import pytest

from pkcore.errors import InputError
from pkcore.model import graph

DOSE = {"ID": 1, "TIME": 1, "DV": 0, "EVID": 1, "MDV": 1, "AMT": 5, "RATE": 0, "CMT": 0, "SS": 0, "II": 0, "ADDL": 0}
OBSERVATION = {"EVID": 0, "MDV": 0, "AMT": 0}


def table(*changes):
    return "\n".join(
        ",".join(map(str, row)) for row in [DOSE, *((DOSE | change).values() for change in ({}, *changes))]
    )


def test_events_are_inferred_from_amounts(read):
    data = read("ID,TIME,AMT,DV,MDV\n1,0,5,0,1\n1,1,0,2,0\n1,2,0,0,1\n1,3,0,2,100\n1,4,0,0,101\n")
    assert data.columns["EVID"].tolist() == [1, 0, 2, 0, 2]
    assert data.observed.tolist() == [False, True, False, False, False]
    assert not data.columns["CMT"].any()


def test_mdv_is_inferred_from_evid(read):
    assert read("ID,TIME,AMT,DV,EVID\n1,0,5,0,1\n1,1,0,2,0\n1,2,0,0,2\n").columns["MDV"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"TIME": 0}, "TIME goes back"),
        ({"EVID": 5}, "EVID is 5"),
        ({"MDV": 2}, "MDV is 2"),
        ({"MDV": 0}, "EVID is 1, but MDV"),
        ({"MDV": 101}, "a dose or reset has MDV 101"),
        ({"AMT": -5}, "AMT is -5"),
        ({"RATE": -3}, "RATE is -3"),
        ({"RATE": -1}, "RATE is -1, but"),
        ({"RATE": -2}, "RATE is -2, but"),
        ({"RATE": 2, "AMT": 0}, "RATE is 2, with no amount"),
        ({"SS": 4, "II": 1}, "SS is 4"),
        ({"SS": 1}, "a steady-state dose has no interval"),
        ({"ADDL": 2}, "ADDL is 2, with no interval"),
        ({"ADDL": 1.5, "II": 1}, "ADDL is 1.5"),
        ({"ADDL": -1, "II": 1}, "ADDL is -1"),
        ({"ADDL": 1e9, "II": 1}, "ADDL is 1000000000"),
        ({"II": -1}, "II is -1"),
        ({"CMT": 4}, "CMT is 4"),
        ({"CMT": 1.5}, "CMT is 1.5"),
        ({"CMT": -1}, "CMT is -1"),
        ({"CMT": 100}, "the dose goes to compartment 3"),
        (OBSERVATION | {"CMT": -2}, "CMT is -2"),
        (OBSERVATION | {"II": 12}, "II is 12 on a record that is not a dose"),
    ],
)
def test_each_fault_is_given_with_its_line(read, change, cause):
    with pytest.raises(InputError, match=f"a fault.\n  Line 3: {cause}"):
        read(table(change))


@pytest.mark.parametrize(
    "change",
    [
        {"TIME": 0, "EVID": 4},
        {"TIME": 0, "ID": 2},
        {"SS": 1, "AMT": 0, "RATE": 2},
        {"CMT": "2.0"},
        {"CMT": "Central"},
        {"EVID": 2, "AMT": 0, "CMT": -1},
        OBSERVATION | {"CMT": -3},
        OBSERVATION | {"CMT": 1000},
    ],
)
def test_unusual_but_valid_records(read, change):
    assert read(table(change)).n_records == 2


def test_a_modelled_duration_allows_its_rate(read):
    assert read(table({"RATE": -2}), first={"duration": graph.ONE}).columns["RATE"].tolist() == [0, -2]


def test_all_faults_are_listed_together(read):
    with pytest.raises(InputError, match=r"(?s)3 faults.*Lines 3, 6: AMT.*Line 4: DV.*Line 5: CMT"):
        read(table({"AMT": -1}, {"DV": "x"}, {"CMT": 9}, {"AMT": -1}))


def test_no_dose_is_a_fault_unless_the_system_fills_itself(read):
    text = "ID,TIME,DV\n1,0,1\n"
    with pytest.raises(InputError, match="no subject has a dose"):
        read(text)
    assert read(text, first={"initial": graph.ONE}).findings == ()
    assert read(text, first={"derivative": 1 - graph.amount(0)}).findings == ()


def test_a_subject_without_a_dose_is_reported(read):
    assert read(table(OBSERVATION | {"ID": 2})).findings[0].startswith("Line 3: a subject has no dose")
