"""The etas and the residuals of a fit, against each other and against the covariates. No verdict rests on these."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

import pkcore
from pkcore.arrays import Floats
from validate.checks._panels import columns_for, trend
from validate.results.figures import Axis, Boxes, Figure, Guide, Layer, Panel, Points
from validate.study.case import Case
from validate.study.covariates import Covariate
from validate.study.quantities import importance, occasion_etas, parameter_of

MOST_KEY, MOST_ETAS = 4, 3  # covariates and etas whose plots are in the body of the report
MOST_PAIRED = 6


def diagnostics(case: Case, fit: pkcore.Fit) -> Iterator[Figure]:
    etas, covariates = _etas(fit), case.covariates.found
    first = (case.covariates.in_model or covariates)[:MOST_KEY]
    if pairs := list(combinations(list(etas)[:MOST_PAIRED], 2)):
        panels = [_pair(a, etas[a], b, etas[b]) for a, b in pairs]
        caption = "The subjects' etas against each other. Shrinkage can hide a correlation, or make one."
        yield Figure(name="eta pairs", caption=caption, panels=panels, columns=3, key=len(panels) <= 6)
    leading = list(etas)[:MOST_ETAS]
    for name, key in ("etas by covariate", True), ("etas by further covariates", False):
        panels = [
            _against(covariate, covariate.at_first, eta, etas[eta])
            for covariate in covariates
            for eta in etas
            if (covariate in first and eta in leading) == key
        ]
        yield from _figure(name, "The subjects' etas against covariates, at the first observation.", panels, key)
    for analyte in (each for each in case.observations.analytes if each.is_continuous):
        residuals, of = fit.residuals["CWRES"][analyte.rows], f" of {analyte.name}" * bool(analyte.name)
        for name, key in (f"residuals{of} by covariate", True), (f"residuals{of} by further covariates", False):
            chosen: Sequence[Covariate] = [each for each in covariates if (each in first) == key]
            panels = [
                _against(each, each.values[case.data.observed][analyte.rows], "CWRES", residuals) for each in chosen
            ]
            is_key = key and analyte is case.observations.analytes[0]
            yield from _figure(name, f"Conditional weighted residuals{of} against covariates.", panels, is_key)


def _etas(fit: pkcore.Fit) -> dict[str, Floats]:
    """Those between subjects, by the parameters that they act on."""
    model, found = fit.model, {}
    varying = [k for k in np.flatnonzero(model.estimates.omega.diagonal()).tolist() if k not in occasion_etas(model)]
    names = {k: parameter_of(model, k) or model.eta_names[k] for k in varying}
    for k in sorted(varying, key=lambda k: importance(names[k])):
        label = f"Eta on {names[k]}" if list(names.values()).count(names[k]) == 1 else f"Eta {k + 1}, on {names[k]}"
        found[label] = fit.etas[fit.data.has_observations, k]
    return found


def _figure(name: str, caption: str, panels: list[Panel], key: bool) -> Iterator[Figure]:
    if any(panel.x.categories for panel in panels):
        caption += " Boxes hold half of the values, and whiskers 90%."
    if panels:
        yield Figure(name=name, caption=caption, panels=panels, columns=columns_for(len(panels)), key=key)


def _pair(across: str, x: Floats, up: str, y: Floats) -> Panel:
    note = f"r = {np.corrcoef(x, y)[0, 1]:z.2f}" if np.ptp(x) and np.ptp(y) else None
    return Panel(x=Axis(label=across), y=Axis(label=up), note=note, layers=[Points(x=x, y=y), trend(x, y), Guide(y=0)])


def _against(covariate: Covariate, x: Floats, label: str, y: Floats) -> Panel:
    layers: list[Layer] = []
    if covariate.levels:
        groups = [y[(x == k) & np.isfinite(y)] for k in range(len(covariate.levels))]
        layers += [
            Boxes(
                percentiles=[
                    np.quantile(each, [0.05, 0.25, 0.5, 0.75, 0.95]) if len(each) else np.full(5, np.nan)
                    for each in groups
                ]
            )
        ]
        axis = Axis(label=covariate.name, categories=covariate.levels)
    else:
        axis = Axis.spanning(covariate.name, x)
        layers += [Points(x=x, y=y), trend(x, y, axis.log)]
    return Panel(x=axis, y=Axis(label=label), layers=[*layers, Guide(y=0)])
