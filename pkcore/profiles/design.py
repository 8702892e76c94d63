"""Writes a mammillary model and its dosing in the engine's terms: a Model and event records."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pkcore.arrays import Floats
from pkcore.data.dataset import Dataset, new_individual
from pkcore.model import graph
from pkcore.model.definition import Compartment, System
from pkcore.model.graph import ONE, ZERO, Expr, apply, select
from pkcore.profiles.regimen import Series

PERIPHERALS = (("q", "vp"), ("q2", "vp2"))
CENTRAL, AREA = 0, 1
MODELLED_DURATION, SUPERPOSED_STEADY_STATE = -2, 2
ROUNDING = 1e-13  # relative: a sample at 0.3 is at the time of a dose at 3 x 0.1
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-8, 1e-20  # the latter is nothing in any unit of amount


def amount_name(series: int) -> str:
    return f"amount {series + 1}"


@dataclass(frozen=True)
class Design:
    """All that subjects share. What differs between them is named in `inputs`."""

    inputs: tuple[str, ...]  # the parameters, and the amounts that are not given here
    series: tuple[Series, ...]
    amounts: tuple[float | None, ...]

    def system(self, values: Mapping[str, Expr]) -> System:
        """The central compartment, the area under its curve, the peripheral compartments, and then the depots."""
        level, clearance = graph.amount(CENTRAL) * (1 / values["v"]), values.get("cl", ZERO)
        if "vmax" in values:  # without abs, a step past -km would go on eliminating for ever
            clearance += values["vmax"] / (values["km"] + apply("abs", level))
        derivatives = [-clearance * level, level]
        for flow, volume in self._peripherals:
            exchange = values[flow] * (level - graph.amount(len(derivatives)) * (1 / values[volume]))
            derivatives[CENTRAL] -= exchange
            derivatives.append(exchange)
        first_depot = len(derivatives)
        for depot in range(first_depot, max(self._targets) + 1):
            derivatives[CENTRAL] += values["ka"] * graph.amount(depot)
            derivatives.append(-values["ka"] * graph.amount(depot))
        compartments = (
            Compartment(
                str(i + 1),
                derivative,
                bioavailability=self._size(i, values) * (values.get("f", ONE) if i >= first_depot else ONE),
                lag=values.get("lag", ZERO) if i >= first_depot else ZERO,
                duration=graph.column("DURATION"),
            )
            for i, derivative in enumerate(derivatives)
        )
        return System(tuple(compartments), relative_tolerance=RELATIVE_TOLERANCE, absolute_tolerance=ABSOLUTE_TOLERANCE)

    def records(self, times: Floats, before: float | None = None) -> Dataset:
        """One subject, sampled at these ascending times: just after a dose at the same time, except at `before`.

        Every dose is a record of its own, since the kernel reads a dose's size and duration on the next record.
        """
        earliest = min(times[0], *(series.at for series in self.series))
        each = [series.times(earliest - series.every, times[-1]) for series in self.series]
        source = np.repeat(np.arange(len(each)), [len(given) for given in each])
        given, route = np.concatenate(each), np.array([series.route for series in self.series])[source]
        steady = np.array([series.steady_state for series in self.series])[source] & (np.diff(source, prepend=-1) > 0)
        doses = {
            "EVID": np.ones(len(given)),
            "MDV": np.ones(len(given)),
            "AMT": np.array([1 if amount is None else amount for amount in self.amounts])[source],
            "CMT": np.array(self._targets)[source] + 1,
            "RATE": MODELLED_DURATION * (route == "infusion"),
            "SS": SUPERPOSED_STEADY_STATE * steady,
            "II": np.array([series.every for series in self.series])[source] * steady,
            "DURATION": np.array([series.duration for series in self.series])[source],
            "SERIES": source,
        }
        margin = ROUNDING * max(abs(earliest), abs(times[-1])) + math.ulp(0)
        nudged = times + np.where(times == before, -margin, margin)
        order = np.argsort(np.concatenate([given, nudged]), stable=True)
        columns = {name: np.concatenate([column, np.zeros(len(times))])[order] for name, column in doses.items()}
        starts = np.array([0, len(order)])
        columns |= {"TIME": np.concatenate([given, times])[order], "NEWIND": new_individual(starts)}
        columns |= dict.fromkeys(("ID", "DV", "ADDL"), np.zeros(len(order)))
        return Dataset(columns, starts, np.arange(1, len(order) + 1), "the doses and samples")

    @property
    def _peripherals(self) -> list[tuple[str, str]]:
        return [pair for pair in PERIPHERALS if pair[0] in self.inputs]

    @cached_property
    def _targets(self) -> list[int]:
        """Each series' compartment. A lagged dose enters between records, so only its depot can tell its size."""
        depots: dict[int | None, int] = {}
        first_depot = AREA + 1 + len(self._peripherals)
        return [
            depots.setdefault(i if amount is None and "lag" in self.inputs else None, first_depot + len(depots))
            if series.route == "oral"
            else CENTRAL
            for i, (series, amount) in enumerate(zip(self.series, self.amounts, strict=True))
        ]

    def _size(self, compartment: int, values: Mapping[str, Expr]) -> Expr:
        """An amount that differs between subjects scales a dose of 1."""
        size = ONE
        for i, target in enumerate(self._targets):
            if target == compartment and self.amounts[i] is None:
                own = ONE if self._targets.count(target) == 1 else apply("eq", graph.column("SERIES"), i)
                size = select(own, values[amount_name(i)], size)
        return size


def concentration(values: Mapping[str, Expr]) -> Expr:
    level = graph.amount(CENTRAL) * (1 / values["v"])
    return apply("max", level, 0) if "vmax" in values else level  # an ODE's error may be to either side of zero
