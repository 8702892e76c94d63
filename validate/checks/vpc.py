"""Whether the course of the observations follows that of the model's simulations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.model.endpoints import Continuous, Discrete, TimeToEvent
from validate.checks import Measurement, Metric, default, register
from validate.checks._bands import Bins
from validate.checks._references import BERGSTRAND
from validate.checks._vpc_continuous import Scaling, measure_continuous
from validate.checks._vpc_discrete import measure_discrete
from validate.checks._vpc_events import measure_events
from validate.checks.base import P_GLOBAL, PredictiveCheck, tested, unbiased, within, worst_of
from validate.results.figures import Axis
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.conditions import expression_values
from validate.study.design import latest_dose
from validate.suite.schema import Text, UnknownKey

MOST_NOMINAL = 100
_LABELS = {"TIME": "Time", "TAD": "Time after dose"}
ONE_IN_TEN = "Otherwise one observation in ten is misplaced."


@register
class Vpc(PredictiveCheck):
    kind: str = "vpc"
    x: Text = "TIME"
    bins: int | list[float] | None = None  # how many, or their edges
    nominal: Text | None = None  # a column of planned times, each of which is a bin
    prediction_corrected: bool = True
    dose_normalised: bool = False  # in place of the prediction correction
    log: bool | None = None  # by default, if the values span two powers of ten
    interval: Annotated[float, Field(gt=0, lt=100)] = 90  # between the outer percentiles

    title = "Visual predictive check"
    question = "Does the course of the observations follow that of the model's simulations?"
    references = (BERGSTRAND,)
    metrics = {
        **tested("bias", "over-prediction of the median in a typical bin", "%", "typical error", "p_bias"),
        **worst_of("bin_error", "median_departure", "p_median", "median", "%"),
        **tested("spread_error", "over-prediction of the spread in a typical bin", "%", "spread", "p_spread"),
        **tested("outer_departure", "largest departure of an outer percentile", "", "outer percentiles", "p_outer"),
        **worst_of("blq_error", "blq_departure", "p_blq", "share below the limit", " points"),
        **worst_of("alq_error", "alq_departure", "p_alq", "share above the limit", " points"),
        "outside": Metric("share of observed percentiles outside their bands", "%"),
        "npc_below": Metric("share of observations below their prediction intervals", "%"),
        "npc_above": Metric("share of observations above their prediction intervals", "%"),
        **tested("share_bias", "largest over-prediction of a share over all bins", " points", "shares", "p_share_bias"),
        **worst_of("share_error", "share_departure", "p_share", "share of an outcome", " points"),
        **tested("mean_bias", "over-prediction of the mean over all bins", "%", "mean", "p_mean_bias"),
        **worst_of("mean_error", "mean_departure", "p_mean", "mean", "%"),
        **tested(
            "transition_error", "largest over-prediction of a transition", " points", "transitions", "p_transition"
        ),
        **tested("rate_bias", "over-prediction of the rate of events", "%", "rate of events", "p_rate"),
        **worst_of("survival_error", "survival_departure", "p_survival", "share without an event", " points", "period"),
        **P_GLOBAL,
    }
    defaults = (
        *map(unbiased, ("bias", "bin_error")),
        default(
            "fail",
            "spread_error",
            min=-33,
            max=50,
            significance=SIGNIFICANCE,
            reason="Otherwise it is wrong by a factor of 1.5.",
        ),
        *(within(name, 10, ONE_IN_TEN) for name in ("blq_error", "alq_error", "share_error", "transition_error")),
        within("share_bias", 5, "Otherwise one observation in twenty is misplaced throughout."),
        *map(unbiased, ("mean_bias", "mean_error", "rate_bias")),
        within("survival_error", 10, "Otherwise one subject in ten is misplaced."),
        default("warn", "p_global", min=SIGNIFICANCE, reason="Any departure beyond chance is worth a look."),
    )
    further_methods = {
        Discrete: (
            "Of categories and counts, each bin of {x} gives the share of each outcome, or of many values the mean "
            "and the shares up to the quartiles; and the share of each kind of step from a subject's last value."
        ),
        TimeToEvent: (
            "Of times to events, the statistics are the Kaplan-Meier curve, the events per time at risk and, if they "
            "recur, their mean cumulative number. A subject whose event ended its follow-up is censored in a "
            "replicate at a time drawn from the reverse Kaplan-Meier estimate."
        ),
    }

    @field_validator("bins", mode="plain")
    @classmethod
    def _count_or_edges(cls, bins: object) -> object:
        edges = bins if isinstance(bins, list) and all(type(edge) in (int, float) for edge in bins) else []
        if not (type(bins) is int and bins >= 1) and not (len(edges) > 1 and all(a < b for a, b in pairwise(edges))):
            raise ValueError("give a number of bins, or a rising list of their edges such as [0, 2, 8, 24]")
        return bins

    @model_validator(mode="after")
    def _bins_one_way(self) -> Self:
        if self.nominal and self.bins:
            raise UnknownKey("nominal", "give nominal or bins, and not both")
        return self

    def method(self) -> str:
        return (
            f"The data were simulated {self.simulations} times. Each statistic was taken in the data and in each "
            "replicate, and a band holds 95% of the replicates' values. A departure is a distance from the middle of "
            "a band, with 1 at its edge. Under a true model one statistic in twenty lies outside, so the verdict "
            "rests on p-values calibrated with the replicates, and adjusted for all the calibrated checks of this "
            "model."
        )

    def method_on(self, cells: Sequence[Cell]) -> str:
        low, high = 50 - self.interval / 2, 50 + self.interval / 2
        levels = f"the {low:g}%, 50% and {high:g}% percentiles"
        measured = f" Of measured values, the statistics are {levels} in bins of {self.nominal or self.x}."
        if self.dose_normalised:
            measured += " Each value was first divided by the subject's latest dose."
        elif self.prediction_corrected:
            measured += " Each value was first scaled to the median population prediction of its stratum and bin."
        return super().method_on(cells) + measured * any(cell.analyte.is_continuous for cell in cells)

    def cells(self, case: Case) -> list[Cell]:
        _independent(case, self.x)
        if self.nominal and (n := len(np.unique(_independent(case, self.nominal)))) > MOST_NOMINAL:
            raise InputError(f"{self.nominal} has {n} distinct values, which is too many for planned times. Give bins.")
        if self.dose_normalised and not latest_dose(case.data).any():
            raise InputError("The data have no doses to normalise by. Remove dose_normalised.")
        return super().cells(case)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        if isinstance(form := cell.analyte.form, TimeToEvent):
            return measure_events(case, cell, self.bins, self.simulations)
        x, axis = _independent(case, self.x)[cell.rows], Axis(label=_LABELS.get(self.x.upper(), self.x))
        if self.nominal:
            bins = Bins.nominal(x, _independent(case, self.nominal)[cell.rows])
        else:
            bins = Bins.of(x, self.bins, self.x)
        if isinstance(form, Continuous):
            scaling: Scaling = "dose" if self.dose_normalised else "prediction" if self.prediction_corrected else None
            return measure_continuous(case, cell, bins, axis, self.simulations, self.interval, scaling, self.log)
        return measure_discrete(case, cell, form, bins, axis, self.simulations)


def _independent(case: Case, text: str) -> Floats:
    values = expression_values(text, case.data)
    if not np.isfinite(values).all():
        raise InputError(f"x = {text} is not a number for every observation.")
    if np.array_equal(values, case.column("DV")):
        raise InputError("x must be part of the design, and not the observation itself.")
    return values
