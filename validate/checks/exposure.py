"""Whether the model reproduces the exposures that the samples show."""

from dataclasses import replace

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError, InputError
from validate.checks import Measurement, default, register
from validate.checks._bands import against_band
from validate.checks.base import P_GLOBAL, PredictiveCheck, tested, unbiased
from validate.results.figures import Axis, Figure, Guide, Panel, Region, histogram
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.profiles import LEAST_SAMPLES, Profiles

MEASURES = {"auc": "AUC", "peak": "peak", "trough": "trough"}
LEAST_PROFILES = 5
LEAST_RATIO = 0.01  # to the simulated value; keeps the bias finite where noise makes values negative


@register
class Exposure(PredictiveCheck):
    kind: str = "exposure"

    title = "Exposure"
    question = "Does the model reproduce the observed AUC, peak and trough?"
    metrics = {
        key: metric
        for name, word in MEASURES.items()
        for key, metric in tested(f"{name}_bias", f"over-prediction of the {word}", "%", word, f"p_{name}").items()
    } | P_GLOBAL
    defaults = (
        *(unbiased(f"{name}_bias") for name in MEASURES),
        default("warn", "p_global", min=SIGNIFICANCE, reason="Any departure beyond chance is worth a look."),
    )

    def method(self) -> str:
        return (
            f"A subject's samples after one dose are a profile. With {LEAST_SAMPLES} or more, it has an AUC, by linear "
            "trapezoids from the first to the last, and a peak. Its last sample is a trough if it lies in the last "
            "third of the dosing interval, or ends such a profile after a single dose. A censored value counts as the "
            "limit, and a measure that is there in a quarter of the simulations is left out. "
            f"The same was computed in {self.simulations} data sets simulated from the model. Each value was "
            "divided by its own median over the data sets, and the over-prediction is that of the median such ratio."
        )

    def cells(self, case: Case) -> list[Cell]:
        cells = [_with_profiles(case, cell) for cell in super().cells(case) if cell.analyte.is_continuous]
        shown = {cell.analyte.name for cell in cells if cell.rows.any()}
        if not shown:
            raise InputError(f"No dose is followed by a trough, or by {LEAST_SAMPLES} measured values. Remove it.")
        return [cell for cell in cells if cell.analyte.name in shown]

    def measure(self, case: Case, cell: Cell) -> Measurement:
        profiles, censoring = Profiles.of(case.observations, cell.rows), case.observations.censoring
        if not profiles.rows.any():
            raise ComputationError("These observations show no exposure.")

        def measures(values: Floats) -> dict[str, Floats]:
            found = profiles.measures(cell.analyte.scale.natural(censoring[profiles.rows].at_limits(values)))
            return {name: each.T for name, each in found.items()}

        sets = case.simulations.data_sets(self.simulations, profiles.rows, censoring.infinite(case.column("DV")))
        found = {name: values[_is_informative(values)] for name, values in sets.each(measures).items()}
        least = min(LEAST_PROFILES, max(map(len, found.values())))
        if not (found := {name: values for name, values in found.items() if len(values) >= max(least, 1)}):
            return Measurement({}, notes=["The simulated exposures are mostly censored, or not above zero."])
        biases = {f"{name}_bias": _bias(values) for name, values in found.items()}
        medians = {MEASURES[name]: np.median(values, axis=0) for name, values in found.items()}
        columns = {"measure": list(medians), "profiles": [len(values) for values in found.values()]}
        columns |= against_band(np.array(list(medians.values())))
        columns["over-prediction (%)"] = [bias[0] for bias in biases.values()]
        caption = "The median exposure, observed and simulated. The over-prediction compares each profile with its own."
        return Measurement(
            {name: values[0] for name, values in biases.items()},
            biases,
            [Table.of("exposures", caption, columns, key=True)],
            [_figure(cell, medians)],
        )


def _with_profiles(case: Case, cell: Cell) -> Cell:
    rows = Profiles.of(case.observations, cell.rows).rows
    return replace(cell, rows=rows, subjects=np.unique(case.observations.subject[rows]))


def _is_informative(values: Floats) -> Mask:
    """Of profiles x data sets. One that is often at a limit would pin the median ratio at 1."""
    lowest, lower, median, upper, highest = np.quantile(values, [0, 0.25, 0.5, 0.75, 1], axis=1)
    return np.asarray((median > 0) & (lowest < lower) & (upper < highest))


def _bias(values: Floats) -> Floats:
    """Of profiles x data sets."""
    ratios = np.median(values / np.median(values, axis=1, keepdims=True), axis=0).clip(LEAST_RATIO)
    return np.asarray(100 * (np.median(ratios) / ratios - 1))


def _figure(cell: Cell, medians: dict[str, Floats]) -> Figure:
    panels = []
    for word, values in medians.items():
        low, high = np.quantile(values[1:], [0.025, 0.975])
        layers = Region(low=low, high=high, muted=True, label="95% of simulations"), histogram(values[1:])
        label = f"Median {word}" if word == "AUC" else cell.analyte.labelled(f"Median {word}")
        observed = Guide(x=values[0], label="Observed")
        panels.append(Panel(x=Axis(label=label), y=Axis(label="Simulations"), layers=[*layers, observed]))
    caption = "The median exposure in the simulated data sets, and in the observed one."
    return Figure(name="exposures", caption=caption, panels=panels, columns=3, key=cell.stratum is None)
