"""The designs, the true and faulty models, and the data sets simulated from them."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parents[2] / "data"


@dataclass(frozen=True)
class Design:
    model: Path  # its initial values are the truth
    records: Callable[[int], pd.DataFrame]  # subjects, doses and sampling times, from a seed
    column: str  # of the strata
    breaks: tuple[float, ...]


@cache
def _script(study):
    return runpy.run_path(str(DATA / study / "simulate.py"))


DESIGNS = {
    "phenobarbital": Design(
        DATA / "phenobarbital" / "model.ctl",
        lambda _: pd.read_csv(DATA / "phenobarbital" / "data.csv"),
        "WT",
        (0, 1, 1.5, 5),
    ),
    "epirubicin": Design(
        DATA / "epirubicin" / "final.ctl",
        lambda seed: _script("epirubicin")["development_design"](np.random.default_rng(seed)),
        "AST",
        (0, 43, 150, 1000),
    ),
    "sparse epirubicin": Design(
        DATA / "epirubicin" / "final.ctl",
        lambda seed: _script("epirubicin")["external_design"](np.random.default_rng(seed)),
        "AST",
        (0, 43, 1000),
    ),
    "morphine": Design(
        DATA / "morphine" / "systematic.ctl",
        lambda seed: _script("morphine")["design"]("internal", seed),
        "PNA",
        (0, 30, 365, 1096),
    ),
}


@dataclass(frozen=True)
class Scenario:
    design: str
    fault: str
    refitted: bool
    truth: dict[str, str] = field(default_factory=dict)  # edits to the control stream that the data come from
    model: dict[str, str] = field(default_factory=dict)  # edits to the one that is validated

    @property
    def name(self):
        return f"{self.design}, {'refitted' if self.refitted else 'external'}: {self.fault}"

    def control_stream(self, edits):
        text = DESIGNS[self.design].model.read_text()
        for old, new in edits.items():
            if text.count(old) != 1:
                raise ValueError(f"{self.name}: the control stream must hold {old!r} once")
            text = text.replace(old, new)
        return text


def _morphine_clearance(factor, where=""):
    return {"CLT = CL1 + CL2": f"{where}CL1 = {factor}*CL1\n{where}CL2 = {factor}*CL2\nCLT = CL1 + CL2"}


TWO_COMPARTMENTS = {
    "ADVAN11": "ADVAN3",
    "Q2 = THETA(3)\nV2 = THETA(4)\n": "",
    "Q3 = THETA(5)": "Q = THETA(3)",
    "V3 = THETA(6)": "V2 = THETA(4)",
    "THETA(7)": "THETA(5)",
    "(0, 30.2) ; Q2\n(0, 35.7) ; V2\n": "",
}
NO_WEIGHT_ON_CLEARANCE = {"WT**THETA(7)": "5**THETA(7)", "(0, 1.44) ": "(1.44 FIX) "}
FASTER_EPIRUBICIN = {"CL = TVCL*EXP": "CL = 1.5*TVCL*EXP"}
NOISIER_EPIRUBICIN = {"0.05 ; prop": "0.1 ; prop"}
NOISIER_MORPHINE = {"0.371 ": "0.742 ", "0.206 ": "0.412 ", "0.0967 ": "0.1934 "}

MAIN_DESIGNS = ("phenobarbital", "epirubicin", "morphine")
SCENARIOS = [
    *(Scenario(design, "none", refitted) for design in MAIN_DESIGNS for refitted in (False, True)),
    Scenario("epirubicin", "clearance x 1.5", False, truth=FASTER_EPIRUBICIN),
    Scenario("morphine", "clearance x 1.5", False, truth=_morphine_clearance(1.5)),
    Scenario("epirubicin", "residual variance x 2", False, truth=NOISIER_EPIRUBICIN),
    Scenario("morphine", "residual variance x 2", False, truth=NOISIER_MORPHINE),
    Scenario("morphine", "clearance x 2 from 1 year", False, truth=_morphine_clearance(2, "IF (PNA.GE.365) ")),
    Scenario("epirubicin", "missing compartment", True, model=TWO_COMPARTMENTS),
    Scenario("morphine", "missing weight effect", True, model=NO_WEIGHT_ON_CLEARANCE),
    Scenario("sparse epirubicin", "none", False),
    Scenario("sparse epirubicin", "clearance x 1.5", False, truth=FASTER_EPIRUBICIN),
    Scenario("sparse epirubicin", "residual variance x 2", False, truth=NOISIER_EPIRUBICIN),
]
