"""Coverage-guided fuzzing: `python tests/fuzz/readers.py READER FOLDER [libFuzzer's options]`, or `make fuzz`.

A reader may refuse its input with an InputError. Any other error, or an input that takes 10 s, is a fault, and is saved
in FOLDER. The inputs that reached new code stay there too, so a later run goes further.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pkcore"]):
    from pkcore.data.reading import read_data
    from pkcore.errors import InputError
    from pkcore.formats.expressions import parse_expression
    from pkcore.formats.nonmem import read_control_stream
    from pkcore.model import graph

STREAM = """$PROBLEM Oral doses
$INPUT ID DATE=DROP TIME AMT RATE II ADDL SS CMT EVID DV WT
$DATA fuzzed IGNORE=@ IGNORE=(WT.GT.200)
$SUBROUTINES ADVAN2 TRANS2
$PK
CL = THETA(1) * (WT - 20) * EXP(ETA(1))
V = 30
KA = 1
$ERROR
Y = F + EPS(1)
$THETA (0, 1, 9) ; CL
$OMEGA 0.1
$SIGMA 1 FIX
$EST METHOD=1 INTER
"""
RARER_RECORDS = """$PROB
$ABBR REPLACE THETA(OCC)=THETA(1,2)
$ABBR DECLARE X(2), DOWHILE I
$INPUT ID TIME AMT DV OCC
$DATA "a b.csv" ACCEPT=(OCC.EQ.1) NULL=0 TRANSLATE=(TIME/24)
$SUB ADVAN13 TOL=6
$MODEL COMP=(GUT DEFDOSE) COMP=(BLOOD DEFOBS)
$PRIOR NWPRI
$MIX
NSPOP=2
P(1)=0.4
P(2)=0.6
$PK
I=1
DO WHILE (I.LE.2)
X(I)=THETA(OCC)**I*EXP(ETA(MIXNUM))
I=I+1
ENDDO
IF (ICALL.EQ.4.AND.NEWIND<2) THEN
CALL RANDOM(2,R)
ELSE IF (X(1)>9) THEN
EXIT 1 2
ENDIF
$DES
DADT(1)=-X(1)*A(1)
DADT(2)=X(1)*A(GUT)-MOD(T,24)*A(2)
$ERROR
F_FLAG=1
Y=PHI(A(2))
$THETA (0,1)x2
$THETAP 1 FIX
$THETAPV 2 FIX
$OMEGA BLOCK(1) SD 0.3
$OMEGA BLOCK SAME
$SIGMA BLOCK(2) CORR 1 0.1 1
$SIM (1) (2 UNIFORM)
$EST METH=COND LAPLACE MAXEVAL=0
$COV MATRIX=R
"""
RECORDS = """ID,DATE,TIME,AMT,RATE,II,ADDL,SS,CMT,EVID,DV,WT
1,1/2/2020,8:00,100,5,12,2,1,1,1,.,70
1,1/2/2020,9:30,.,0,0,0,0,2,0,2.5,70
2,1/3/2020,8:00,100,0,0,0,0,1,4,.,"60"
2,1/4/2020,8:00,0,0,0,0,0,2,0,<0.5,60
"""
EXPRESSIONS = ["exp(a) * (b / 70) ** 0.75 if 1 < c <= 2 and not d else max(a, 1e-3) % 2", "a in (1, 2) or -log(b // 3)"]

scratch = tempfile.TemporaryDirectory()
file = Path(scratch.name, "fuzzed")
file.write_text(STREAM)
model = read_control_stream(file)


def stream(saved):
    file.write_bytes(saved)
    read_control_stream(file)


def expression(saved):
    parse_expression(saved.decode(errors="replace"), lambda name: graph.column(name) if len(name) == 1 else None)


def data(saved):
    """By position, as the model's own file, and by name, as any other."""
    path = file if len(saved) % 2 else file.with_name("other")
    path.write_bytes(saved)
    read_data(model, path)


TABLES = [RECORDS, RECORDS.replace(",", ";").replace(".5", ",5"), "A title\n" + RECORDS.replace(",", " ")]
READERS = {
    "stream": (stream, [STREAM, RARER_RECORDS]),
    "expression": (expression, EXPRESSIONS),
    "data": (data, [table + end for table in TABLES for end in ("", "\n")]),
}
name, folder, *options = sys.argv[1:]
(read, seeds), corpus = READERS[name], Path(folder, name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    read(seed.encode())  # a seed that is refused would reach little
    (corpus / f"seed-{number}").write_text(seed)


def read_or_refuse(saved):
    with suppress(InputError):
        read(saved)


atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", f"-artifact_prefix={corpus}-", *options], read_or_refuse)
atheris.Fuzz()
