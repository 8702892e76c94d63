"""A linear model on a balanced design, whose estimates and objectives can be worked out by hand."""

import numpy as np
import pandas as pd

MODEL = """$PROBLEM A level, which may rise with X
$INPUT ID TIME DV X FOLD
$DATA data.csv IGNORE=@
$PRED
LEVEL = {level} + ETA(1)
Y = {y}
$THETA {thetas}
$OMEGA {omega}
$SIGMA {sigma}
$ESTIMATION METHOD=1 INTERACTION
"""
MODELS = '[models.final]\nfile = "model.ctl"\n[models.base]\nfile = "base.ctl"\n'
SAMPLES, OMEGA, SIGMA = 3, 1.0, 0.3
OF_A_MEAN = OMEGA + SIGMA / SAMPLES  # the variance of a subject's mean


def write_model(folder, name="model.ctl", slope=False, **parts):
    """The variances are fixed, so the thetas are those of least squares on the subjects' means."""
    stated = {"level": "THETA(1) + THETA(2)*X", "thetas": "10 0.1"} if slope else {"level": "THETA(1)", "thetas": "10"}
    stated |= {"y": "LEVEL + EPS(1)", "omega": f"{OMEGA} FIX", "sigma": f"{SIGMA} FIX"}
    (folder.path / name).write_text(MODEL.format(**stated | parts))


def write_data(folder, means, x=1.0, fold=0, name="data.csv"):
    """Each subject's samples lie 0.5 below, at and 0.5 above its mean. IDs begin at 101."""
    subjects = pd.DataFrame({"ID": 101 + np.arange(len(means)), "MEAN": means, "X": x, "FOLD": fold}).astype(float)
    frame = subjects.merge(pd.DataFrame({"TIME": range(SAMPLES)}), how="cross")
    frame["DV"] = frame.MEAN + (frame.TIME - 1) / 2
    frame[["ID", "TIME", "DV", "X", "FOLD"]].to_csv(folder.path / name, index=False)


def typical_means(subjects, seed=0):
    return np.random.default_rng(seed).normal(10, np.sqrt(OF_A_MEAN), subjects)


def table(results, name):
    found = next(table for table in results.sections[0].tables if table.name == name)
    return pd.DataFrame(found.rows, columns=found.columns)
