"""A regimen for a typical subject, as records that any model can read."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints, Mask
from pkcore.data.dataset import new_individual
from pkcore.errors import InputError
from pkcore.model import graph
from pkcore.model.calculus import is_linear
from validate.study.design import dosing_intervals, latest_dose
from validate.study.observations import Observations
from validate.suite.schema import RegimenSettings

REPEATED = 0.25  # the share of the subjects who must be dosed repeatedly, for that to be typical


@dataclass(frozen=True, eq=False)
class Regimen:
    observations: Observations
    records: Ints  # the doses of the data that it copies: one, or several that are given together
    dose: float  # in all
    per: str | None  # the column, such as weight, that the dose is multiplied by
    duration: float  # of an infusion whose rate the data give; otherwise 0
    every: float | None
    doses: int | None  # None: steady state
    end: float  # of the interval, or the time of the trough after a single dose

    @classmethod
    def of(cls, observations: Observations, stated: RegimenSettings) -> Self:
        """What is not stated is typical of the data."""
        data, model, columns = observations.data, observations.model, observations.data.columns
        records = _typical_doses(data, stated.compartment)
        amount, rate = columns["AMT"][records], columns["RATE"][records[0]]
        dose = amount.sum() / (columns[stated.per.upper()][records[0]] if stated.per else 1)
        duration = stated.duration if stated.duration is not None else amount[0] / rate if rate > 0 else 0
        every, doses = _typical_schedule(data, observations.model)
        if stated.every or stated.doses:
            every, doses = None if stated.doses == 1 else stated.every or every, stated.doses
            if every is None and doses != 1:
                raise InputError("The data have no usual interval between doses. Give the regimen's `every`.")
        if doses is None and model.carried:
            raise InputError("The model carries values between records, so give the regimen's number of `doses`.")
        lasts = np.flatnonzero(np.diff(observations.subject, append=-1))
        end = every or stated.until or float(f"{np.median(observations.time_after_dose[lasts]):.2g}") or 1
        rounded = stated.dose or float(f"{dose:.3g}"), stated.per and stated.per.upper(), float(f"{duration:.6g}")
        return cls(observations, records, *rounded, every, doses, end)

    def described(self, units: Mapping[str, str]) -> str:
        units = {name.upper(): f" {unit}" for name, unit in units.items()}
        time = units.get("TIME", "")
        dose = f"{self.dose:g}{units.get('AMT', units.get('AMOUNT', ''))}"
        dose += f" for each unit of {self.per}" * bool(self.per) + f" over {self.duration:.3g}{time}" * bool(
            self.duration
        )
        if self.every is None:
            return f"a single dose of {dose}, with the AUC to infinity and the trough at {self.end:g}{time}"
        when = f"after dose {self.doses}" if self.doses else "at steady state"
        return f"a dose of {dose} every {self.every:g}{time}, over one interval {when}"

    def design(self, subjects: Sequence[Mapping[str, float]], rows: Mask, times: Floats) -> pkcore.Dataset:
        """A subject for each set of covariates, with samples like these observations at times after the last dose."""
        data, count = self.observations.data, self.doses or 1
        given = np.repeat((self.every or 0) * np.arange(count), len(self.records))
        source = np.append(np.tile(self.records, count), np.full(len(times), np.flatnonzero(data.observed)[rows][0]))
        is_dose, shares = np.arange(len(source)) < len(given), data.columns["AMT"][self.records]
        one = {name: values[source] for name, values in data.columns.items()}
        one |= {name: 0 * one[name] for name in ("DV", "ADDL")}
        one |= {"TIME": np.append(given, given[-1] + times), "EVID": 1.0 * is_dose, "MDV": 1.0 * is_dose}
        one["SS"] = (self.doses is None) * is_dose * np.minimum(np.arange(1.0, len(source) + 1), 2)
        one["II"] = (one["SS"] > 0) * (self.every or 0.0)
        parts, copies = [], self._copies()
        for covariates in subjects:
            dose = self.dose * (covariates.get(self.per, one[self.per][0]) if self.per else 1)
            own = {"AMT": one["AMT"] * is_dose * dose / shares.sum()}
            own["RATE"] = np.where(one["RATE"] < 0, one["RATE"], 0) * is_dose
            own["RATE"] = own["AMT"] / self.duration if self.duration else own["RATE"]
            followed = {"dose": dose, "time": one["TIME"], "time after dose": np.append(0 * given, times)}
            own |= {name: followed[what] + 0 * source for name, what in copies.items()}
            parts.append(one | own | {name: np.full(len(source), value) for name, value in covariates.items()})
        starts = len(source) * np.arange(len(subjects) + 1)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in one}
        columns |= {"ID": np.repeat(np.arange(1.0, len(starts)), len(source)), "NEWIND": new_individual(starts)}
        made = replace(data, columns=columns, starts=starts, lines=np.tile(data.lines[source], len(subjects)))
        events = {
            name: columns[name] for name in ("ID", "TIME", "AMT", "RATE", "II", "SS", "ADDL", "EVID", "MDV", "DV")
        }
        return replace(made, labels=(), others={}).with_columns(**events)  # for their synonyms

    def _copies(self) -> dict[str, str]:
        """The columns that the model reads and that only repeat the dose or a time."""
        found, data = self.observations, self.observations.data
        elapsed = found.column("TIME") - data.columns["TIME"][data.starts[:-1]][found.subject]
        sources = {"dose": latest_dose(data)[data.observed], "time": elapsed, "time after dose": found.time_after_dose}
        return {
            name: what
            for name in found.covariates
            for what, values in sources.items()
            if np.isclose(found.column(name), values, rtol=0.01).mean() > 0.9
        }


def _typical_doses(data: pkcore.Dataset, compartment: int | None) -> Ints:
    """Of the commonest route, the record of the median amount; and those that go with it into other compartments."""
    cmt, amounts = data.columns["CMT"], data.columns["AMT"]
    doses = np.flatnonzero((amounts > 0) & (compartment is None or cmt == compartment))
    if not len(doses):
        raise InputError(f"The data have no dose into compartment {compartment} to take as a pattern. Choose another.")
    routes = list(zip(cmt[doses], np.sign(data.columns["RATE"][doses]), strict=True))
    commonest = Counter(routes).most_common(1)[0][0]
    usual = doses[[route == commonest for route in routes]]
    chosen = usual[np.argsort(amounts[usual], kind="stable")[len(usual) // 2]]
    together = doses[
        (data.subject[doses] == data.subject[chosen]) & (data.columns["TIME"][doses] == data.columns["TIME"][chosen])
    ]
    return np.array([chosen, *together[cmt[together] != cmt[chosen]]])


def _typical_schedule(data: pkcore.Dataset, model: pkcore.Model) -> tuple[float | None, int | None]:
    """Only a linear model is sure to have a steady state."""
    intervals, columns = dosing_intervals(data), data.columns
    repeated = np.isfinite(intervals)
    if len(np.unique(data.subject[repeated])) < REPEATED * data.n_subjects:
        return None, 1
    every = float(f"{np.median(intervals[repeated]):.2g}")
    is_timed = "TIME" in graph.columns(model.results)
    is_steady = model.system and is_linear(each.derivative for each in model.system.compartments) and not is_timed
    if (is_steady or columns["SS"].any()) and not model.carried:
        return every, None
    counts = np.bincount(data.subject, repeated * (1 + columns["ADDL"]))
    return every, max(2, math.ceil(np.median(counts[counts > 0])))
