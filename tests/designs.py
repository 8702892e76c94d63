"""Short ways to write a design and a control stream for it."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pkcore import predict, read_data, read_model
from pkcore.model import graph

SOLVERS = ("auto", "exponential", "nonstiff", "stiff")
# A closed form may cancel four of its sixteen digits, and errors add up over the events. The ODE methods are asked for
# 1e-9 a step, and take up to some thousands of steps.
ACCURACY = {"auto": 1e-10, "exponential": 1e-10, "nonstiff": 1e-6, "stiff": 1e-6}
FIXED_TAIL = "$ERROR\nY = F + EPS(1)\n$THETA 1\n$OMEGA 0.1\n$SIGMA 1\n$ESTIMATION METHOD=1\n"


def dose(time, amount=100, **items):
    return {"TIME": time, "EVID": 1, "AMT": amount, **items}


def event(time, evid, **items):
    return {"TIME": time, "EVID": evid, **items}


def samples(*times, **items):
    return [{"TIME": time, "EVID": 0, "DV": 1, **items} for time in times]


def records(*rows):
    """Absent items are zero, and the subject is 1."""
    return pd.DataFrame([{"ID": 1, "TIME": 0, "DV": 0, "AMT": 0} | row for row in rows]).fillna(0).astype(float)


def load(code, frame, options=""):
    """The model and data set of a control stream that has this code after $DATA."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "data.csv", index=False)
        head = f"$PROBLEM test\n$INPUT {' '.join(frame.columns)}\n$DATA data.csv IGNORE=@ {options}\n"
        (folder / "run.ctl").write_text(head + code)
        model = read_model(folder / "run.ctl")
        return model, read_data(model)


def solved_by(model, solver, tolerance=1e-9):
    return replace(model, system=replace(model.system, solver=solver, relative_tolerance=tolerance))


def predicted_amounts(model, data, size):
    """Records x compartments."""
    columns = predict(model, data, {f"A{n}": graph.amount(n) for n in range(size)})
    return pd.DataFrame(columns).drop(columns="PRED").to_numpy()


def predictions(code, frame, solver="auto"):
    """F on the observations, for code that ends before $ERROR."""
    model, data = load(f"{code}\n{FIXED_TAIL}", frame)
    return predict(solved_by(model, solver), data)["PRED"][data.observed]
