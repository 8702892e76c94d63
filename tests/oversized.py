"""An input past each limit. A case writes its files into a folder, and returns the call that must be refused."""

import gzip
from functools import partial

import numpy as np

import pkcore
from pkcore import limits

COLUMNS = ("ID", "TIME", "AMT", "RATE", "II", "ADDL", "SS", "DV", "WT")


def record(**items):
    return ",".join(str(({"ID": 1, "WT": 70} | items).get(name, 0)) for name in COLUMNS) + "\n"


DOSE, SAMPLE = record(AMT=100), record(TIME=24, DV=3)


def written(folder, pk="", more="", records=DOSE + SAMPLE, des="", last="WT", file="data.csv", error="EPS(1)"):
    """A one-compartment model with further $PK code and further records."""
    solver = f"ADVAN13 TOL=6\n$MODEL COMP=(ONE)\n$DES\n{des}" if des else "ADVAN1"
    (folder / "data.csv").write_text(records)
    (folder / "model.ctl").write_text(
        f"$PROBLEM\n$INPUT {' '.join(COLUMNS[:-1])} {last}\n$DATA {file}\n$SUBROUTINES {solver}\n"
        f"$PK\nK = THETA(1) * EXP(ETA(1))\n{pk}\n$ERROR\nY = F + {error}\n"
        f"$THETA (0, 0.1)\n$OMEGA 0.1\n$SIGMA 1\n$ESTIMATION METHOD=1 INTERACTION\n{more}\n"
    )
    return folder / "model.ctl"


def case(work=pkcore.evaluate, **parts):
    """A part that is large is given as a function, and built only when it is needed."""

    def prepare(folder):
        path = written(folder, **{name: part() if callable(part) else part for name, part in parts.items()})
        return lambda: work(pkcore.read_model(path))

    return prepare


def with_etas(count, **parts):
    pk = "".join(f"K = K * EXP(ETA({number}))\n" for number in range(2, count + 1))
    return case(pk=pk, more=f"$OMEGA (0.001)x{count - 1}", **parts)


def compressed(folder):
    (folder / "data.gz").write_bytes(gzip.compress(b"0" * 1_000_000) * (limits.FILE_BYTES // 1_000_000 + 1))
    return case(file="data.gz")(folder)


def expression(text):
    return lambda folder: partial(pkcore.parse_expression, text, lambda name: None)


def with_a_pair(work):
    """Of 20,000 observations, two share an L2 item."""

    def records():
        return DOSE + "".join(record(TIME=24 + n, DV=3, WT=max(1, n)) for n in range(20_000))

    return case(work, records=records, last="L2", error="EPS(1) + EPS(2) * TIME", more="$SIGMA 1")


def refitted(model):
    return pkcore.evaluate(model).refit(np.ones((limits.MOST_REFITS + 1, 1)))


def residuals(model):
    return pkcore.evaluate(model).residuals


LOOP = "I = 0\nDO WHILE (I.LT.{})\nK = K + 1\nI = I + 1\nENDDO"
MANY_SERIES = "".join(record(TIME=i * 1e-7, AMT=1, II=1e-4, ADDL=100_000) for i in range(900))

# By name: the case, and words that its refusal must hold.
OVERSIZED = {
    "model file": (case(pk=lambda: ";" * limits.MODEL_BYTES), "over 5 MB"),
    "thetas": (case(more="$THETA (1)x1000"), "1,?000"),
    "etas": (case(more="$OMEGA (1)x1000"), "1,?000"),
    "block": (case(more="$OMEGA BLOCK(201) VALUES(1, 0.1)"), "200"),
    "estimated parameters": (case(more="$OMEGA BLOCK(70) VALUES(1, 0.1)"), "2,488 estimated parameters"),
    "etas of one subject": (with_etas(201), "201 etas that act"),
    "compartments": (case(des="DADT(1) = 0\n$MODEL NCOMP=201"), "200"),
    "subpopulations": (case(more="$MIX\nNSPOP = 101"), "1 to 100"),
    "statement": (case(pk="K = 1" + " + 1" * 10_000), "20,?000 characters"),
    "nested blocks": (case(pk="IF (WT.GT.1) THEN\n" * 101 + "ENDIF\n" * 101), "more than 100 blocks"),
    "expression": (expression("1+" * 10_000 + "1"), "20,?000 characters"),
    "nested expression": (expression("-" * 5000 + "1"), "nested too deeply"),
    "turns of a loop": (case(pk=LOOP.format("2 * WT")), "Line 2: WT is 70"),
    "operations": (case(pk=LOOP.format("1E9")), "150,?000 operations"),
    "data file": (compressed, "over 250 MB"),
    "records": (case(records=lambda: "1,1\n" * (limits.MOST_RECORDS + 2)), "limit is 5,000,000"),
    "columns": (case(records="1," * 2001), "over 2,?000 fields"),
    "table": (case(records=lambda: "1," * 1999 + "\n" + "1,1\n" * 510_000), "The table would take 8.2 GB"),
    "ADDL": (case(records=record(AMT=1, II=1e-9, ADDL=10**12) + SAMPLE), "0 to 100,?000"),
    "doses": (case(records=MANY_SERIES + SAMPLE), "90000900 doses"),
    "observations": (case(records=lambda: DOSE + SAMPLE * 100_001), "100001 observations"),
    "L2 group": (case(records=DOSE + SAMPLE * 201, last="L2"), "201 observations that share"),
    "stencil": (with_etas(200, records=lambda: DOSE + SAMPLE * 20_000), "20,000 observations and 200 etas would"),
    "residuals": (with_a_pair(residuals), "The residuals would take 12.8 GB"),
    "replicates": (case(partial(pkcore.simulate, replicates=10**10)), "limit is 1,000,000"),
    "simulated values": (case(partial(pkcore.simulate, replicates=10**6), records=DOSE + SAMPLE * 1001), "8 GB"),
    "samples": (case(lambda model: pkcore.evaluate(model).sampled_objective(10**10)), "limit is 1,000,000"),
    "refits": (case(refitted), "100,001 refits"),
    "overlapping infusions": (case(records=record(AMT=9, RATE=1, II=1e-9, ADDL=10**5) + SAMPLE), "under way at once"),
    "endless infusions": (case(records=record(AMT=9, RATE=1e-9, II=1, SS=1) + SAMPLE), "under way at once"),
    "switches in time": (case(des="DADT(1) = INT(1E9 * T) - K * A(1)"), "switches in time"),
    "solver's steps": (case(des="DADT(1) = 1E9 * SIN(1E9 * T) - K * A(1)"), "could not be computed"),
}
