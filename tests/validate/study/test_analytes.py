import pytest

from pkcore.errors import InputError
from validate.running import Run

MODEL = """$PROBLEM Two compartments
$INPUT ID TIME AMT DV {item}
$DATA two.csv IGNORE=@
$SUBROUTINES ADVAN3 TRANS1
$PK
K = THETA(1)*EXP(ETA(1))
K12 = 1
K21 = 1
V = 2
{pk}
S1 = V
$ERROR
{error}
$THETA 0.1 2
$OMEGA 0.1
$SIGMA 0.1 0.2
$ESTIMATION METHOD=1 LAPLACE INTERACTION
"""
PLAIN = "Y = F + EPS(1)"
WITHIN, BETWEEN = (1, 2, 1, 2), (1, 1, 2, 2)


def analytes(folder, item, codes, error=PLAIN, pk="", text="", check=""):
    (folder.path / "model.ctl").write_text(MODEL.format(item=item, pk=pk, error=error))
    rows = "1,0,9,0,1\n1,1,0,3,{}\n1,2,0,2,{}\n2,0,9,0,1\n2,1,0,3,{}\n2,2,0,2,{}\n".format(*codes)
    (folder.path / "two.csv").write_text(rows)
    (job,) = Run(folder.suite(f'{text}[[check]]\nkind = "npde"\n{check}')).jobs
    return [cell.analyte.name for cell in job.cells]


@pytest.mark.parametrize(
    ("item", "codes", "error"),
    [
        ("DVID", WITHIN, PLAIN),
        ("CMT", WITHIN, PLAIN),
        ("FLAG", BETWEEN, PLAIN + "\nIF (FLAG.EQ.2) Y = A(2) + EPS(1)"),
        ("FLAG", BETWEEN, PLAIN + "\nIF (FLAG.EQ.2) Y = THETA(2)*F/(1 + F) + EPS(1)"),
        ("FLAG", WITHIN, "Q = 0\nIF (FLAG.EQ.2) Q = 1\nY = (1 - Q)*(F + EPS(1)) + Q*(THETA(2)*F + EPS(2))"),
        ("TYPE", WITHIN, PLAIN + "\nF_FLAG = 0\nIF (TYPE.EQ.2) THEN\nF_FLAG = 1\nY = F/(1 + F)\nENDIF"),
    ],
)
def test_analytes_are_seen(folder, item, codes, error):
    assert analytes(folder, item, codes, error) == [f"{item}=1", f"{item}=2"]


@pytest.mark.parametrize(
    ("item", "codes", "error", "pk"),
    [
        ("CMT", (0, 1, 0, 1), PLAIN, ""),
        ("FED", WITHIN, "IPRED = 0\nIF (F.GT.0) IPRED = LOG(F)\nY = IPRED + EPS(1)", "IF (FED.EQ.2) V = THETA(2)"),
        ("SITE", BETWEEN, PLAIN + "\nIF (SITE.EQ.2) Y = F + EPS(2)", ""),
        ("BLQ", WITHIN, PLAIN + "\nF_FLAG = 0\nIF (BLQ.EQ.2) THEN\nF_FLAG = 1\nY = PHI(1 - F)\nENDIF", ""),
    ],
)
def test_covariates_error_models_and_censoring_are_not_analytes(folder, item, codes, error, pk):
    assert analytes(folder, item, codes, error, pk) == [None]


def test_declared_analytes_can_be_chosen_and_must_cover_each_observation_once(folder):
    parent = '[analytes.parent]\nwhere = "DVID == 1"\n'
    both = parent + '[analytes.metabolite]\nwhere = "DVID == 2"\n'
    assert analytes(folder, "DVID", WITHIN, text=both) == ["parent", "metabolite"]
    assert analytes(folder, "DVID", WITHIN, text=both, check='analyte = "metabolite"') == ["metabolite"]
    with pytest.raises(InputError, match='Did you mean "parent"'):
        analytes(folder, "DVID", WITHIN, text=both, check='analyte = "parnet"')
    with pytest.raises(InputError, match=r"line 3 .* no analyte"):
        analytes(folder, "DVID", WITHIN, text=parent)
    with pytest.raises(InputError, match=r"line 2 .* several analytes"):
        analytes(folder, "DVID", WITHIN, text=parent + "[analytes.all]\n")
