"""Screens extensions by their scores, and fits the few that lead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.errors import PkError
from pkcore.model.graph import ONE
from validate.statistics.score_tests import by_regression, likelihood_ratio_p, self_normalised
from validate.study.case import Case
from validate.study.extensions.rewriting import Extension, extended
from validate.study.fits import for_refits, held, to_estimate
from validate.study.quantities import first_observations

LEVEL = 0.05 / 4  # four kinds of check share it
PROMISING, MOST_REFITS = 0.05, 3  # the p-value of a score that is worth a fit, and how many get one
AT_ONCE = 24  # extensions in one evaluation
NEGLIGIBLE = 0.05  # of the subject's highest prediction
OUTERMOST = 0.025  # of the predictions' changes, on each side, are passed over


@dataclass(frozen=True)
class Finding:
    extension: Extension
    gain: float  # the fall in the objective
    size: float  # of the new theta
    p: float  # not adjusted
    change: float = math.nan  # in typical exposure, %; known only after a fit
    is_fitted: bool = False

    @property
    def effect(self) -> Floats:
        """In percent, and then the ends of its 95% interval."""
        error = abs(self.size) / math.sqrt(self.gain) if self.gain > 0 else math.nan
        return 100 * np.expm1(np.clip((self.size + error * np.array([0, -1.96, 1.96])) * self.extension.span, -50, 50))


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    extensions: Sequence[Extension]

    def findings(self) -> list[Finding]:
        """Those that were fitted and gain most come first."""
        found = [Finding(each, math.nan, math.nan, 0) for each in self.extensions if each.new_etas]
        screened = sorted(self._screened(), key=lambda each: each.p)
        leading = [each for each in screened if each.p < self._needed(each.extension)][:MOST_REFITS]
        found = [self._fitted(each) for each in (*found, *leading)] + [each for each in screened if each not in leading]
        return sorted(found, key=lambda each: (0, -each.gain) if each.is_fitted and each.p < PROMISING else (1, each.p))

    @cached_property
    def _base(self) -> pkcore.Fit:
        return self.case.fits.to_extend(self.case.simulations.near_a_limit())

    @cached_property
    def _model(self) -> pkcore.Model:
        model = to_estimate(for_refits(self._base.model))
        return held(model) if self.case.fits.internal else model

    @property
    def _counted(self) -> Mask:
        return self._base.data.has_observations

    def _trait(self, each: Extension) -> Floats | None:
        """Each subject's term, if it shifts an eta alike on all its observations."""
        data = self._base.data
        if each.values is None or each.factor is not ONE or not isinstance(each.site, int):
            return None
        own = each.values[first_observations(data)]
        return own[self._counted] if (each.values == own[data.subject])[data.observed].all() else None

    def _varies_within(self, each: Extension) -> bool:
        """Variability that the model lacks would then pass for an effect, unless the subjects' scores agree on it."""
        return each.site != "error" and each.factor is ONE and not each.new_etas and self._trait(each) is None

    def _needed(self, each: Extension) -> float:
        return LEVEL / len(self.extensions) if self._varies_within(each) else PROMISING

    def _screened(self) -> list[Finding]:
        """A trait's score is the trait times that of a plain shift, which many traits share."""
        traits = {each: self._trait(each) for each in self.extensions if not each.new_etas}
        shifts = {each.site: replace(each, values=None) for each, trait in traits.items() if trait is not None}
        direct = [*shifts.values(), *(each for each, trait in traits.items() if trait is None)]
        scores = dict(zip(direct, self._scores(direct), strict=True))
        own = self._base.individual_gradients[self._counted] / -2 if self._model.estimated else None
        others = np.zeros((self._counted.sum(), 0)) if own is None else own
        return [
            Finding(each, *self_normalised(scores[each], others))
            if trait is None
            else Finding(each, *by_regression(scores[shifts[each.site]], trait, others))
            for each, trait in traits.items()
        ]

    def _scores(self, extensions: list[Extension]) -> list[Floats]:
        """Each subject's slope of the log likelihood by each new theta."""
        scores: list[Floats] = []
        for start in range(0, len(extensions), AT_ONCE):
            model, data = extended(held(self._model), self._base.data, extensions[start : start + AT_ONCE])
            found = pkcore.evaluate(model, data, threads=self.case.workers.threads)
            scores += list(found.individual_gradients[self._counted].T / -2)
        return scores

    def _fitted(self, screened: Finding) -> Finding:
        each, base = screened.extension, self._base
        try:
            with self.case.workers.track("Extensions") as progress:
                model, data = extended(self._model, base.data, [each])
                fit = self.case.workers.fit(model, data, progress)
            change = self._change(fit, each)
        except PkError:
            return replace(screened, p=1) if each.new_etas else screened
        # What the base fit had left to gain, and the Monte Carlo error, are no merit of the extension.
        undone = 0 if self.case.fits.internal else base.remaining_gain
        errors = math.hypot(base.ofv_standard_error or 0, fit.ofv_standard_error or 0)
        gain, size = max(base.ofv - fit.ofv - undone - 2 * errors, 0), float(fit.estimates.theta[-1])
        p = likelihood_ratio_p(gain, int(self._counted.sum())) / (2 if each.new_etas else 1)
        p = max(p, screened.p) if self._varies_within(each) else p
        return Finding(each, gain, abs(size) if each.new_etas else size, p, change, is_fitted=True)

    def _change(self, fit: pkcore.Fit, each: Extension) -> float:
        """From the prediction that falls most to the one that rises most. For a response, likewise of its eta."""
        moves = np.log(self._typical(fit.model, fit.data) / self._typical_before)
        moves = moves[np.isfinite(moves)]
        if not all(analyte.is_continuous for analyte in self.case.observations.analytes) and each.values is not None:
            unmoved = self._typical(
                extended(self._model, self._base.data, [each])[0], fit.data, fit.estimates.theta[-1]
            )
            if not each.new_etas and np.array_equal(unmoved, self._typical_before, equal_nan=True):
                moves = fit.estimates.theta[-1] * each.values[fit.data.observed]
        low, high = np.quantile(moves, [OUTERMOST, 1 - OUTERMOST]) if len(moves) else (0, 0)
        return 100 * math.expm1(min(max(high, 0) - min(low, 0), 50))

    @cached_property
    def _typical_before(self) -> Floats:
        return self._typical(self._base.model, self._base.data)

    def _typical(self, model: pkcore.Model, data: pkcore.Dataset, size: float | None = None) -> Floats:
        """The population prediction of each measured value that is not negligible; otherwise NaN."""
        if size is not None:
            model = replace(model, thetas=(*model.thetas[:-1], replace(model.thetas[-1], value=size)))
        observations, subject = self.case.observations, self.case.observations.subject
        values = pkcore.predict(model, data, threads=self.case.workers.threads)["PRED"][data.observed]
        found, usable = np.full(len(values), np.nan), self._base.data.observed[self.case.data.observed]
        for analyte in (each for each in observations.analytes if each.is_continuous):
            rows = (analyte.rows & ~observations.likelihoods)[usable]
            amounts, highest = abs(analyte.scale.natural(values[rows])), np.zeros(data.n_subjects)
            np.fmax.at(highest, subject[usable][rows], amounts)
            found[rows] = np.where(amounts > NEGLIGIBLE * highest[subject[usable][rows]], amounts, np.nan)
        return found
