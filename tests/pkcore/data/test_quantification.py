"""Text for a value below the limit gives what the file with a limit and a flag gives."""

import pytest

import pkcore
from pkcore.errors import InputError

HEAD = "ID,TIME,AMT,DV,{}\n1,0,100,.,{usual}\n1,1,.,8,{usual}\n1,30,.,{dv},{flag}\n2,0,100,.,{usual}\n2,2,.,7,{usual}\n"
CLEAN = HEAD.format("BLQ", usual=0, dv=0.5, flag=1)
STREAM = """$PROBLEM
$INPUT ID TIME AMT CONC=DV BLQ
$DATA clean.csv IGNORE=@ {filter}
$SUBROUTINES ADVAN1
$PK
K = THETA(1)*EXP(ETA(1))
S1 = 10
$ERROR
Y = F + EPS(1)
IF ({censored}) THEN
F_FLAG = 1
Y = PHI((0.5 - F)/0.2)
ENDIF
$THETA 0.1
$OMEGA 0.1
$SIGMA 0.04
$ESTIMATION METHOD=1 LAPLACE
"""


def marked(dv, column="WT", value=0.5):
    return HEAD.format(column, usual=value, dv=dv, flag=value)


@pytest.fixture
def model(saved):
    saved(CLEAN, "clean.csv")
    return lambda censored="BLQ.EQ.1", filter="": pkcore.read_model(
        saved(STREAM.format(censored=censored, filter=filter), "run.ctl")
    )


@pytest.mark.parametrize("censored", ["BLQ.EQ.1", "CONC.LT.0.5"])
@pytest.mark.parametrize(
    ("text", "lloq"),
    [
        (marked("<0.5"), None),
        (marked("< 0.5"), 99),
        (marked("<LLOQ", "LLOQ"), 99),
        (marked("blq"), 0.5),
        (marked("<0.5").replace(",", ";").replace("0.5", "0,5"), None),
    ],
)
def test_an_m3_model_takes_it_as_censored(model, saved, censored, text, lloq):
    data = pkcore.read_data(model(censored), saved(text), lloq=lloq)
    assert data.columns["DV"][2] == pytest.approx(0.5)
    assert pkcore.evaluate(model(censored), data).ofv == pytest.approx(pkcore.evaluate(model()).ofv)
    assert "Line 4" in data.findings[0]
    assert "takes as censored" in data.findings[0]


def test_any_other_model_leaves_it_out_and_says_so(model, saved):
    data = pkcore.read_data(model("TIME.LT.0"), saved(marked("<0.5")))
    assert data.observed.tolist() == [False, True, False, False, True]
    assert "left out" in data.findings[0]


def test_a_filter_on_the_flag_needs_no_limit(model, saved):
    data = pkcore.read_data(model(filter="IGNORE=(BLQ.EQ.1)"), saved(marked("BLQ")))
    assert (data.exclusions, data.n_observations) == ({"BLQ.EQ.1": 1}, 2)


@pytest.mark.parametrize(("dv", "cause"), [("BLQ", "no limit is known"), (">100", "not a number")])
def test_a_mark_without_a_lower_limit_is_a_fault(model, saved, dv, cause):
    with pytest.raises(InputError, match=f"Line 4: .*{cause}"):
        pkcore.read_data(model(), saved(marked(dv, "BLQ", 0)))
