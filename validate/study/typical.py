"""What the model predicts for subjects with stated covariates and no random effects, at many values of the thetas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.compiler.runner import Runner, Use, mixture_probabilities
from pkcore.errors import ComputationError
from pkcore.model import graph
from pkcore.model.endpoints import Continuous
from pkcore.model.graph import Expr
from pkcore.model.parameters import Block
from validate.study.analytes import Analyte
from validate.study.case import Case
from validate.study.regimen import Regimen

PANELS, NODES = 40, 3  # of Gauss's rule, over one dosing interval
DOUBLINGS, NEGLIGIBLE = 14, 1e-6  # of the time after a single dose; the share of its AUC that may be left out
AROUND_PEAK = 25  # further samples


@dataclass(frozen=True, eq=False)
class Typical:
    """Results are subjects x sets of thetas. The first set is the model's own."""

    case: Case
    subjects: Sequence[Mapping[str, float]]
    thetas: Floats  # a row for each set

    def parameters(self, expressions: Sequence[Expr]) -> Floats:
        """On a record like the first observation."""
        data, size = self.case.data, len(self.subjects)
        chosen = data.only(np.arange(data.n_records) == data.observed.argmax()).take(np.zeros(size, int))
        covariates = {name: [subject[name] for subject in self.subjects] for name in self.subjects[0]}
        return self._run(chosen.with_columns(**covariates), expressions, self.thetas)

    def exposures(self, regimen: Regimen, analyte: Analyte) -> dict[str, Floats]:
        edges = regimen.end * np.union1d(np.linspace(0, 1, PANELS // 2 + 1), np.geomspace(1e-4, 1, PANELS // 2))
        edges = np.union1d(edges, [regimen.duration % regimen.every if regimen.every else regimen.duration])
        edges = edges if regimen.every else np.union1d(edges, self._washout(regimen, analyte))
        points, weights = np.polynomial.legendre.leggauss(NODES)
        half = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + half * (1 + points)).ravel()
        times = np.union1d(edges, nodes)
        highest = np.unique(self._curves(regimen, analyte, times, self.thetas[:1])[:, :, 0].argmax(axis=1))
        around = np.linspace(times[(highest - 1).clip(0)], times[(highest + 1).clip(max=len(times) - 1)], AROUND_PEAK)
        times = np.union1d(times, around)
        curves = self._curves(regimen, analyte, times, self.thetas)
        return {
            "AUC": (half * weights).ravel() @ curves[:, np.searchsorted(times, nodes)],
            "peak": curves.max(axis=1),
            "trough": curves[:, np.searchsorted(times, regimen.end)],
        }

    def is_concentration(self, regimen: Regimen, analyte: Analyte) -> bool:
        """Whether there is all but none of it without a dose."""
        single, times = replace(regimen, doses=1), regimen.end * np.array([0.1, 0.5, 1])
        low, usual = (
            abs(self._curves(replace(single, dose=share * regimen.dose), analyte, times, self.thetas[:1])[0]).max()
            for share in (1e-9, 1)
        )
        return bool(low < 1e-2 * usual)

    def _washout(self, regimen: Regimen, analyte: Analyte) -> Floats:
        """Times up to one after which no area is left."""
        times = regimen.end * 2 ** np.linspace(0, DOUBLINGS, 3 * DOUBLINGS + 1)
        for size in range(7, len(times) + 1, 6):  # an ODE is solved no further than it must be
            areas = abs(self._curves(regimen, analyte, times[:size], self.thetas[:1])[:, :, 0]) * times[:size]
            if (areas[:, -2] <= NEGLIGIBLE * areas.max(axis=1) + 1e-300).all() or np.all(areas[:, -1] == 0):
                return times[:size]
        raise ComputationError(
            "The level does not fall to zero after a dose, so it has no AUC. Give the regimen `every`."
        )

    def _curves(self, regimen: Regimen, analyte: Analyte, times: Floats, thetas: Floats) -> Floats:
        """Subjects x times x sets."""
        form = analyte.form
        assert isinstance(form, Continuous)
        output = form.value if form.amount.is_constant else form.amount
        values = self._run(regimen.design(self.subjects, analyte.rows, times), [output], thetas)[0]
        return (analyte.scale.natural(values) if output is form.value else values).reshape(-1, len(times), len(thetas))

    def _run(self, data: pkcore.Dataset, outputs: Sequence[Expr], thetas: Floats) -> Floats:
        """Each theta becomes an eta, so that the sets run in the kernel's lanes."""
        model, moved = self.case.model, self._as_etas
        blocks = tuple(Block((f"THETA {k}",), ((1.0,),), fixed=True) for k in range(len(model.thetas)))
        varied = replace(model.rewritten(lambda each: graph.substitute(each, moved)), omega=model.omega + blocks)
        etas = np.zeros((data.n_subjects, len(varied.eta_names), len(thetas)))
        etas[:, len(model.eta_names) :] = (thetas - model.estimates.theta).T
        outputs = [graph.substitute(each, moved) for each in outputs]
        likeliest = mixture_probabilities(model, data).argmax(axis=1) + 1.0
        return Runner(varied, data, outputs, data.observed, Use.ESTIMATION).run(
            etas, likeliest, self.case.workers.threads
        )

    @cached_property
    def _as_etas(self) -> dict[Expr, Expr]:
        model = self.case.model
        etas = {graph.eta(k): graph.ZERO for k in range(len(model.eta_names))}
        free = [k for k, theta in enumerate(model.thetas) if not theta.fixed]
        return etas | {graph.theta(k): graph.theta(k) + graph.eta(len(etas) + k) for k in free}
