import numpy as np
import pytest
from oversized import record, written

import pkcore
from pkcore.errors import InputError


def subjects(*weights):
    return "".join(record(ID=i, AMT=9, WT=w) + record(ID=i, TIME=2, DV=3, WT=w) for i, w in enumerate(weights))


def refusal(path):
    with pytest.raises(InputError) as caught:
        pkcore.read_data(pkcore.read_model(path))
    return str(caught.value)


def test_a_negative_clearance_is_listed_with_the_other_faults(tmp_path):
    records = subjects(70, 50, 40) + record(ID=2, TIME=3, AMT=-1)
    message = refusal(written(tmp_path, "CL = WT - 60\nK = K * CL", records=records))
    assert "2 faults" in message
    assert "Lines 4, 6: WT is 50, for which the model gives K = -1, CL = -10 and no prediction" in message
    assert "Line 7: AMT is -1" in message


def test_a_covariate_that_is_missing_is_named_as_such(tmp_path):
    message = refusal(written(tmp_path, "K = K * LOG(WT - 1)", records=subjects(70, ".")))
    assert "Line 4: WT is 0" in message
    assert "Lines 3, 4: WT is missing" in message


def test_text_in_a_covariate_is_one_fault(tmp_path):
    assert "a fault" in refusal(written(tmp_path, "K = K * (WT - 60)", records=subjects(70, "heavy")))


@pytest.mark.parametrize(
    ("pk", "records"),
    [
        ("IF (WT.GT.0) K = K * LOG(WT - 1)", subjects(70, -99)),
        ("IF (WT.GT.0) LAST = WT\nK = K * (LAST - 60)", record(AMT=9) + record(TIME=2, DV=3, WT=-99)),
        ("K = K * (WT - 60)", subjects(70) + record(ID=0, TIME=9, AMT=9, WT=0)),
    ],
    ids=["guarded", "carried forward", "after the last observation"],
)
def test_a_value_that_does_no_harm_is_no_fault(tmp_path, pk, records):
    model = pkcore.read_model(written(tmp_path, pk, records=records))
    assert np.isfinite(pkcore.evaluate(model).ofv)


def test_a_negative_clearance_in_differential_equations_is_a_finding(tmp_path):
    path = written(tmp_path, "K = K * (WT - 60)", des="DADT(1) = -K * A(1)", records=subjects(70, 50))
    [finding] = pkcore.read_data(pkcore.read_model(path)).findings
    assert finding.startswith("Line 4: WT is 50, for which compartment ONE grows")
