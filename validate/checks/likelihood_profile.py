"""Confidence intervals from how the objective rises as each parameter is moved, and the others follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import special

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import ComputationError, InputError, PkError
from pkcore.model.parameters import Block, Estimated, spans
from pkcore.spelling import choices
from validate.checks import Check, Measurement, Metric, default, register
from validate.results.figures import Axis, Figure, Guide, Line, Panel, Points
from validate.results.tables import Table
from validate.statistics.profile import crossing
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.estimates import standard_errors
from validate.study.scales import Scale, undone
from validate.suite.schema import Distinct, OneOrMore


@register
class LikelihoodProfile(Check):
    kind: str = "likelihood_profile"
    parameters: Annotated[list[str], OneOrMore, Distinct] = []  # none: all that can be held at a value
    level: Annotated[float, Field(ge=50, lt=100)] = 95

    title = "Likelihood profiles"
    question = "Which values of each parameter do the data rule out?"
    metrics = {
        "n_open_fixed": Metric("number of fixed effects whose interval lacks an end"),
        "n_open_random": Metric("number of variances whose interval lacks an end"),
        "objective_drop": Metric("largest fall of the objective along a profile"),
        "n_stalled": Metric("number of interval ends at which the refit stalled"),
        "max_asymmetry": Metric("largest ratio of the two sides of an interval", optional=True),
    }
    defaults = (
        default("fail", "n_open_fixed", max=0, reason="Otherwise the data set no limit to such a parameter."),
        default("fail", "objective_drop", max=1, reason="Otherwise the estimates are not the best ones."),
        default("warn", "n_open_random", max=0, reason="Such a variance may be zero."),
        default("warn", "n_stalled", max=0, reason="Otherwise the interval may be too narrow."),
    )

    @property
    def height(self) -> float:
        return float(special.chdtri(1, 1 - self.level / 100))

    def method(self) -> str:
        return (
            "Each parameter was held at a series of values while the others were estimated. Its "
            f"{self.level:g}% interval ends where the objective has risen by {self.height:.3g}; it lacks an end if "
            "that does not happen before the parameter's bound. The model is first fitted to the subjects in question."
        )

    def cells(self, case: Case) -> list[Cell]:
        self._chosen(case.fits.stated)
        return super().cells(case)

    def _chosen(self, model: pkcore.Model) -> list[Estimated]:
        possible = {p.name: p for p in model.estimated if p.kind == "theta" or _is_lone_variance(model, p)}
        for name in self.parameters:
            if name not in possible and any(name == parameter.name for parameter in model.estimated):
                raise InputError(f"{name} is in a block, and cannot be held alone. The kind sir gives its interval.")
            if name not in possible:
                raise InputError(f'The model estimates no "{name}". {choices(name, possible)}')
        return [possible[name] for name in self.parameters or possible]

    def measure(self, case: Case, cell: Cell) -> Measurement:
        fit = case.fits.refittable(case.fits.optimum(cell))
        if not (chosen := self._chosen(fit.model)):
            raise ComputationError("The model estimates no parameter that can be profiled.")
        errors, scales = standard_errors(fit), case.fits.scales
        profiles = [
            _Profile(fit.model, fit.ofv, each, scales.names[k], scales.kinds[k], errors[k], self.height)
            for each in chosen
            for k in [fit.model.estimated.index(each)]
        ]
        with case.workers.track("Profiling") as progress:
            profiles = case.workers.executor.map(partial(_traced, fit.data), profiles, 1, progress)
        unbounded = [profile.parameter for profile in profiles if np.isnan(profile.ends).any()]
        ratios = [max(sides) / min(sides) for p in profiles if np.isfinite(sides := np.abs(p.ends - p.estimate)).all()]
        drop, lowest = max((-min(profile.rises.values()), profile.parameter.name) for profile in profiles)
        metrics = {
            "n_open_fixed": sum(parameter.kind == "theta" for parameter in unbounded),
            "n_open_random": sum(parameter.kind != "theta" for parameter in unbounded),
            "objective_drop": max(0, abs(drop) - 4 * (fit.ofv_standard_error or 0)),
            "n_stalled": sum(end in profile.stalled for profile in profiles for end in profile.ends),
        }
        causes = [f"No end was found for {', '.join(parameter.name for parameter in unbounded)}."] if unbounded else []
        causes += [f"The objective is lower on the profile of {lowest}."] if drop > 0.1 else []
        skipped = not self.parameters and len(chosen) < len(fit.model.estimated)
        caption = "The rise of the objective. The dashed curve is what the standard error implies."
        return Measurement(
            metrics | ({"max_asymmetry": max(ratios)} if ratios else {}),
            tables=_tables(profiles, self.level),
            figures=[Figure(name="profiles", caption=caption, panels=[p.panel() for p in profiles], columns=3)],
            notes=["The elements of a block of omega or sigma are not profiled."] if skipped else [],
            cause=" ".join(causes) or None,
        )


@dataclass(eq=False)
class _Profile:
    model: pkcore.Model  # at its estimates
    ofv: float
    parameter: Estimated
    name: str
    scale: Scale
    error: float
    height: float
    rises: dict[float, float] = field(default_factory=dict)
    models: dict[float, pkcore.Model] = field(default_factory=dict)
    stalled: set[float] = field(default_factory=set)

    @property
    def estimate(self) -> float:
        return self.parameter.of(self.model.estimates)

    def traced(self, data: pkcore.Dataset) -> _Profile:
        self.rises[self.estimate], self.models[self.estimate] = 0, self.model
        theta = self.model.thetas[self.parameter.index[0]] if self.parameter.kind == "theta" else None
        lower, upper = (theta.lower, theta.upper) if theta else (0, math.inf)
        step = math.sqrt(self.height) * self.error if self.error > 0 else max(0.2 * abs(self.estimate), 1e-3)
        sides = (-step, lower), (step, upper)
        self.ends = np.array([crossing(partial(self._rise, data), self.estimate, *side, self.height) for side in sides])
        return self

    def _rise(self, data: pkcore.Dataset, value: float) -> float:
        """Each refit starts from the nearest one on the way from the estimate."""
        passed = [other for other in self.models if (other - self.estimate) * (value - other) >= 0]
        start = self.models[min(passed, key=lambda other: abs(other - value))]
        try:
            refit = pkcore.fit(_held(start, self.parameter, value), data, threads=1)
        except PkError:
            return math.inf
        if not math.isfinite(refit.ofv):
            return math.inf
        if refit.status == pkcore.Status.STALLED:
            self.stalled.add(value)
        self.models[value], self.rises[value] = refit.model, refit.ofv - self.ofv
        return self.rises[value]

    def panel(self) -> Panel:
        x, y = np.array(sorted((x, y) for x, y in self.rises.items() if y < 4 * self.height)).T
        grid = np.linspace(x[0], x[-1], 41)
        curve = np.interp(grid, x, np.sign(x - self.estimate) * np.sqrt(y - y.min())) ** 2 + y.min()
        layers = (
            Line(x=undone(self.scale, grid), y=curve),
            Points(x=undone(self.scale, x), y=y),
            Guide(y=self.height, label="End of the interval"),
        )
        normal = Line(x=undone(self.scale, grid), y=((grid - self.estimate) / self.error) ** 2, dashed=True, series=1)
        return Panel(x=Axis(label=f"Value of {self.name}"), y=Axis(label="Rise"), layers=[*layers, normal])


def _traced(data: pkcore.Dataset, profiles: Sequence[_Profile]) -> _Profile:
    return profiles[0].traced(data)


def _is_lone_variance(model: pkcore.Model, parameter: Estimated) -> bool:
    rows = slice(parameter.index[0], parameter.index[0] + 1)
    return any(span == rows for _, span in spans(getattr(model, parameter.kind)))


def _held(model: pkcore.Model, parameter: Estimated, value: float) -> pkcore.Model:
    index = parameter.index[0]
    if parameter.kind == "theta":
        thetas = (replace(t, value=value, fixed=True) if i == index else t for i, t in enumerate(model.thetas))
        return replace(model, thetas=tuple(thetas))
    blocks: list[Block] = []
    is_held = False
    for block, span in spans(getattr(model, parameter.kind)):
        is_held = span.start == index or (is_held and block.same)
        blocks.append(replace(block, values=((value,),), fixed=True) if is_held else block)
    return replace(model, omega=tuple(blocks)) if parameter.kind == "omega" else replace(model, sigma=tuple(blocks))


def _tables(profiles: list[_Profile], level: float) -> list[Table]:
    def row(profile: _Profile) -> Floats:
        margins = np.array([-1, 1]) * math.sqrt(profile.height) * profile.error
        return undone(profile.scale, np.array([profile.estimate, *profile.ends, *profile.estimate + margins]))

    headings = "estimate", "from", "to", "by the SE, from", "by the SE, to"
    intervals = {"parameter": [profile.name for profile in profiles]}
    intervals |= zip(headings, np.transpose([*map(row, profiles)]), strict=True)
    points = [(p.name, float(undone(p.scale, np.array(x))), y) for p in profiles for x, y in sorted(p.rises.items())]
    listed = dict(zip(("parameter", "value", "rise"), zip(*points, strict=True), strict=True))
    return [
        Table.of(
            "intervals", f"{level:g}% confidence intervals. Omega and sigma are on the variance scale.", intervals
        ),
        Table.of("points", "Every refit.", listed, listing=True),
    ]
