"""The predictive check of measured values: three percentiles of each bin, and its shares beyond the limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from pkcore.arrays import Floats, Ints, Mask
from pkcore.errors import ComputationError
from pkcore.model.endpoints import Scale
from validate.checks._bands import Bins, Findings, against_band
from validate.checks.base import Measurement
from validate.results.figures import Axis, Figure, Layer, Panel, Points
from validate.results.tables import Table
from validate.statistics import vpc
from validate.statistics.blocks import in_blocks
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.censoring import Censoring
from validate.study.data_sets import DataSets
from validate.study.design import latest_dose
from validate.wording import count

NPC_INTERVALS = (40, 80, 90, 95)
SIDES = {"blq": "below", "alq": "above"}
_QUANTITIES = {"prediction": "Prediction-corrected observation", "dose": "Observation", None: "Observation"}
_CENSORED = "The share of each bin beyond a limit of quantification, with a band for 95% of the simulations."
type Scaling = Literal["prediction", "dose"] | None


@dataclass(frozen=True, eq=False)
class _Sample:
    """A cell's observations, on the scale of DV."""

    data_sets: DataSets  # a censored observation is infinite
    predictions: Floats
    is_predicted: Mask
    doses: Floats
    limits: Censoring
    scale: Scale

    @classmethod
    def of(cls, case: Case, cell: Cell, simulations: int) -> Self:
        rows, found = cell.rows, case.observations.censoring
        data_sets = case.simulations.data_sets(simulations, rows, found.infinite(case.column("DV")))
        predicted = case.predictions()[rows], case.simulations.is_predicted()[rows]
        return cls(
            data_sets, *predicted, latest_dose(case.data)[case.data.observed][rows], found[rows], cell.analyte.scale
        )

    def coverage(self, widths: list[float]) -> Floats:
        """The percentage of each data set below, and above, each central interval."""
        sets = self.data_sets

        def outside(part: slice) -> Ints:
            return vpc.outside(self.limits[part].at_limits(sets.by_observation(part).T).T, widths)

        counts = in_blocks(outside, sets.rows, sets.table.shape[1], sets.threads)
        return np.asarray(100 * (np.sum(counts, axis=0) / len(sets.rows)))

    @property
    def sides(self) -> list[str]:
        return [
            side
            for side, limit in zip(SIDES, (self.limits.lower, self.limits.upper), strict=True)
            if np.isfinite(limit).any()
        ]


@dataclass(frozen=True, eq=False)
class _Bin:
    """Values are concentrations. The last axis of a table runs over the data and the replicates."""

    shown: Floats  # the observations; NaN if censored
    percentiles: Floats  # NaN where an observed one is censored
    judged: Floats  # the same, but each that is censored is put at its limit, in the replicates too
    beyond: dict[str, Floats]  # the percentage on each side
    n_uncorrected: int

    @classmethod
    def of(cls, sample: _Sample, rows: Ints, levels: Sequence[float], scaling: Scaling) -> Self:
        data_sets, limits, scale, sides = sample.data_sets.part(rows), sample.limits[rows], sample.scale, sample.sides
        found_factors = vpc.correction_factors(sample.predictions[rows], sample.is_predicted[rows], scale)
        factors, correct = np.nan_to_num(found_factors, nan=1), scaling is not None
        if scaling == "dose":  # a subject without any is left out
            factors = 1 / np.where(sample.doses[rows] > 0, sample.doses[rows], np.nan)

        def corrected(values: Floats) -> Floats:
            return scale.times(limits.quantified(values), factors) if correct else limits.quantified(values)

        def statistics(block: Floats) -> dict[str, Floats]:
            beyond = {side: block < limits.lower if side == "blq" else block > limits.upper for side in sides}
            found = {side: 100 * are.mean(axis=1) for side, are in beyond.items()}
            if correct:
                return found | {"percentiles": vpc.percentiles(corrected(block).T, levels)}
            if sides:
                ranked = np.select(list(beyond.values()), [-np.inf if s == "blq" else np.inf for s in sides], block)
                found["ranked"] = vpc.percentiles(ranked.T, levels)
            return found | {"percentiles": vpc.percentiles(block.T, levels)}

        found = data_sets.each(statistics)
        judged = percentiles = found["percentiles"]
        if "ranked" in found and any(found[side].any() for side in sides):
            lowest, highest = limits.lower.max(), limits.upper.min()
            judged = found["ranked"].clip(lowest, highest)
            percentiles[(percentiles[:, 0] < lowest) | (percentiles[:, 0] > highest), 0] = np.nan
        shown, percentiles, judged = map(scale.natural, (corrected(data_sets.observed), percentiles, judged))
        return cls(
            shown, percentiles, judged, {side: found[side] for side in sides}, int(np.isnan(found_factors).sum())
        )


def measure_continuous(
    case: Case,
    cell: Cell,
    bins: Bins,
    axis: Axis,
    simulations: int,
    interval: float,
    scaling: Scaling,
    log: bool | None,
) -> Measurement:
    sample, levels = _Sample.of(case, cell, simulations), (50 - interval / 2, 50, 50 + interval / 2)
    parts = [_Bin.of(sample, rows, levels, scaling) for rows in bins.members]
    shares = {side: np.array([part.beyond[side] for part in parts]) for side in sample.sides}
    found, widths = _findings(parts, shares), sorted({*NPC_INTERVALS, interval})
    below, above = sample.coverage(widths)
    found.replicated.update(npc_below=below[widths.index(interval)], npc_above=above[widths.index(interval)])
    uncorrected = sum(part.n_uncorrected for part in parts) if scaling == "prediction" else 0
    label = cell.analyte.labelled(_QUANTITIES[scaling if uncorrected < bins.sizes.sum() else None])
    log = _spans_decades(case, cell) if log is None else log
    panels = [_percentile_panel(bins, parts, axis, label + " per unit of dose" * (scaling == "dose"), log)]
    for side, values in shares.items():
        if not np.quantile(values, 0.975, axis=1).any() and not values[:, 0].any():  # it would be a flat line
            continue
        layers = bins.course(values, "share beyond the limit", series=2)
        panels.append(Panel(x=axis, y=Axis(label=f"{SIDES[side].title()} the limit (%)"), layers=layers))
    caption = "Percentiles {:g}, {:g} and {:g} of each bin, with bands for 95% of the simulations.".format(*levels)
    note = (
        f"Prediction correction was not applied to {count(uncorrected, 'observation')}: their predictions are zero or "
        "all but zero, or their bin's have both signs."
    )
    return Measurement(
        found.metrics,
        found.replicated,
        tables=[_bin_table(bins, parts, levels), _npc_table(widths, below, above), *_share_tables(bins, shares)],
        figures=[
            Figure(name="percentiles", caption=caption, panels=panels[:1], key=True),
            *[Figure(name="censored", caption=_CENSORED, panels=panels[1:])] * (len(panels) > 1),
        ],
        notes=[*bins.notes, *([note] if uncorrected else [])],
    )


def _findings(parts: list[_Bin], shares: dict[str, Floats]) -> Findings:
    varying = [part.judged for part in parts if len(np.unique(part.judged[:, :50])) > 1]  # not so before any dose
    if not varying:
        raise ComputationError("The simulations do not vary, or all are beyond a limit of quantification.")
    lower, median, upper = np.stack(varying, axis=1)
    outer = vpc.departures(np.vstack([lower, upper]))
    replicated = {
        "bias": vpc.percentiles(vpc.relative_errors(median), [50])[0],
        "spread_error": vpc.percentiles(vpc.relative_errors(upper - lower), [50])[0],
        "outer_departure": outer.max(axis=0),
        "outside": 100 * (np.vstack([vpc.departures(median), outer]) > 1).mean(axis=0),
    }
    found = Findings(replicated, {})
    found.add_worst("bin_error", "median_departure", median, relative=True)
    for side, values in shares.items():
        found.add_worst(f"{side}_error", f"{side}_departure", values)
    return found


def _spans_decades(case: Case, cell: Cell) -> bool:
    """Of the whole analyte, so that its strata share a scale."""
    values = cell.analyte.scale.natural(case.column("DV")[cell.analyte.rows & ~case.observations.censoring.censored])
    positive = values[values > 0]
    return bool(len(positive) > 0.95 * len(values) and positive.max() > 100 * positive.min())


def _percentile_panel(bins: Bins, parts: list[_Bin], axis: Axis, label: str, log: bool) -> Panel:
    points = Points(
        x=bins.x[np.concatenate(bins.members)], y=np.concatenate([part.shown for part in parts]), muted=True
    )
    layers: list[Layer] = [points]
    for index, name in enumerate(["outer percentiles", "median", "outer percentiles"]):
        layers += bins.course(np.array([part.percentiles[index] for part in parts]), name, index % 2, index != 1)
    return Panel(x=axis, y=Axis(label=label, log=log), layers=layers)


def _bin_table(bins: Bins, parts: list[_Bin], levels: tuple[float, ...]) -> Table:
    columns = bins.columns(len(levels)) | {"percentile": np.tile(levels, len(parts))}
    columns |= against_band(np.vstack([part.percentiles for part in parts]))
    return Table.of("bins", "The percentiles of each bin.", columns, listing=True)


def _share_tables(bins: Bins, shares: dict[str, Floats]) -> list[Table]:
    caption = "The percentage {} the limit of quantification."
    return [
        Table.of(side, caption.format(SIDES[side]), bins.columns() | against_band(values), listing=True)
        for side, values in shares.items()
    ]


def _npc_table(widths: list[float], below: Floats, above: Floats) -> Table:
    columns = {"interval (%)": widths * 2, "side": np.repeat(["below", "above"], len(widths))}
    caption = "Numerical predictive check: the percentage of observations outside their own prediction intervals."
    return Table.of("npc", caption, columns | against_band(np.vstack([below, above])), listing=True)
