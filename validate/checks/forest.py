"""How much each covariate of the model changes the parameters and the exposure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pkcore.arrays import Floats
from pkcore.errors import ComputationError, InputError
from pkcore.model import graph
from pkcore.model.parameters import lower_root
from pkcore.spelling import choices
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks.base import Simulations
from validate.checks.bootstrap import Bootstrap
from validate.checks.parameter_error import Parameters
from validate.results.figures import Axis, Figure, Guide, Intervals, Layer, Panel, Region
from validate.results.tables import Table
from validate.statistics.intervals import ENDS, multipliers
from validate.statistics.resampling import LEAST_FOR_INTERVAL
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.conditions import column_named
from validate.study.covariates import Covariate
from validate.study.estimates import fixed_and_variances, n_subjects
from validate.study.quantities import default_parameters
from validate.study.regimen import Regimen
from validate.study.typical import Typical
from validate.suite.schema import INTERNAL, Number, OneOrMore, Positive, RegimenSettings, Text, UnknownKey
from validate.wording import listed, sentence

SAME = 1e-9  # a ratio this close to 1 is no effect


@dataclass(frozen=True, eq=False)
class _Quantity:
    family: str | None  # the analyte whose exposure it is; None for a parameter
    name: str
    values: Floats  # the reference subject and then each other x the estimates and then each draw

    @cached_property
    def ratios(self) -> Floats:
        """A row each of estimates, lower ends and upper ends."""
        ratios = self.values[1:] / self.values[:1]
        draws = ratios[:, 1:][:, np.isfinite(ratios[:, 1:]).all(axis=0)]
        ends = (
            np.quantile(draws, ENDS, axis=1) if draws.shape[1] >= LEAST_FOR_INTERVAL else np.nan * ratios[:, [0, 0]].T
        )
        return np.vstack([ratios[:, 0], ends])


@register
class Forest(Check):
    kind: str = "forest"
    covariates: dict[Text, Annotated[list[Number], Field(min_length=1), OneOrMore]] = {}  # the values to show
    reference: dict[Text, Number] = {}
    parameters: Parameters = []
    regimen: RegimenSettings = RegimenSettings()
    band: Annotated[list[Positive], Field(min_length=2, max_length=2)] = [0.8, 1.25]
    uncertainty: Literal["covariance", "bootstrap"] = "covariance"
    samples: Simulations = 1000

    title = "Covariate effects"
    question = "How much does each covariate change the parameters and the exposure?"
    metrics = {
        "n_undecided": Metric("number of effects whose interval spans the whole band of no relevance"),
        "n_relevant": Metric("number of effects whose interval lies outside that band"),
        "min_ratio": Metric("lowest ratio to the reference subject"),
        "max_ratio": Metric("highest ratio to the reference subject"),
    }
    defaults = (default("warn", "n_undecided", max=0, reason="Such an effect could matter in either direction."),)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by or self.data != [INTERNAL]:
            raise UnknownKey("by" if self.by else "data", "a forest plot is of the model's own data, whole. Remove it")
        if not self.band[0] < 1 < self.band[1]:
            raise UnknownKey("band", "give a ratio below 1 and one above, such as [0.8, 1.25]")
        return self

    def method(self) -> str:
        source = "bootstrap refits" if self.uncertainty == "bootstrap" else "draws from the covariance of the estimates"
        return (
            "The reference subject has the median of each covariate, or its commonest category, and no random effects. "
            "One covariate at a time was moved to its 5th and 95th percentiles or to its other categories, unless the "
            f"suite gives the values. Each result is a ratio to the reference, with the 95% interval of {self.samples} "
            f"{source}. The metrics are of the AUC or, where there is none, of the parameters."
        )

    def cells(self, case: Case) -> list[Cell]:
        known = case.observations.covariates
        for name in (name for name in (*self.covariates, *self.reference) if name.upper() not in known):
            raise InputError(f'The model has no covariate "{name}". {choices(name.upper(), known)}')
        if self.regimen.per:
            column_named(case.data, self.regimen.per)
        if not self._subjects(case)[1]:
            raise InputError("The model has no covariate that differs between subjects. Remove this check.")
        if not (self._parameters(case) or self._regimen(case)):
            raise InputError("The model has neither doses nor a parameter with a covariate. Name some `parameters`.")
        return super().cells(case)

    def _subjects(self, case: Case) -> tuple[dict[str, tuple[float, str]], dict[str, tuple[str, float]]]:
        """The reference's value of each covariate, with its words; and by its words each change to that."""
        stated = {name.upper(): values for name, values in self.covariates.items()}
        fixed, reference, changes = {name.upper(): value for name, value in self.reference.items()}, {}, {}
        for name in dict.fromkeys([*(each.name for each in case.covariates.in_model), *stated, *fixed]):
            usual, others, words = _choices(case, case.covariates.named(name))
            usual = fixed.get(name, usual)
            reference[name] = usual, f"{name} = {words.get(usual, f'{usual:g}')}"
            for value in stated.get(name, []) if stated else (each for each in others if each != usual):
                changes[f"{name} = {words.get(value, f'{value:g}')}"] = name, value
        return reference, changes

    def _parameters(self, case: Case) -> dict[str, graph.Expr]:
        found = {name: case.quantity(name) for name in self.parameters or default_parameters(case.fits.stated)}
        covariates = {each.name for each in case.covariates.in_model}
        return {name: each for name, each in found.items() if self.parameters or covariates & graph.columns([each])}

    def _regimen(self, case: Case) -> Regimen | None:
        is_measured = any(analyte.is_continuous for analyte in case.observations.analytes)
        is_dosed = case.fits.stated.system and case.data.columns["AMT"].any()
        return Regimen.of(case.observations, self.regimen) if is_measured and is_dosed else None

    def measure(self, case: Case, cell: Cell) -> Measurement:
        reference, changes = self._subjects(case)
        usual = {name: value for name, (value, _) in reference.items()}
        try:
            draws, notes = self._draws(case, cell), []
        except ComputationError as error:
            draws, notes = np.empty((0, len(case.model.thetas))), [f"The effects have no intervals. {sentence(error)}"]
        subjects = [usual, *(usual | {name: value} for name, value in changes.values())]
        typical, regimen = Typical(case, subjects, np.vstack([case.model.estimates.theta, draws])), self._regimen(case)
        if not (quantities := [each for each in self._quantities(typical, regimen) if each.values[0, 0] > 0]):
            raise ComputationError("Nothing is above zero in the reference subject, so there is no ratio to give.")
        judged = [each for each in quantities if each.family is not None and each.name == "AUC"] or quantities
        estimate, low, high = np.hstack([each.ratios for each in judged])
        metrics = {
            "n_undecided": np.sum(~((low > self.band[0]) | (high < self.band[1]))),
            "n_relevant": np.sum((high < self.band[0]) | (low > self.band[1])),
            "min_ratio": estimate.min(),
            "max_ratio": estimate.max(),
        }
        traits = listed([words for _, words in reference.values()])
        whom = f"Ratios to a typical subject with {traits}, with 95% intervals."
        dosed = regimen and f"The exposure is that of {regimen.described(case.units)}."
        captions = {each.family: whom if each.family is None else f"{whom} {dosed}" for each in quantities}
        figures = [self._figure(family, caption, list(changes), quantities) for family, caption in captions.items()]
        return Measurement(metrics, {}, list(_tables(list(changes), quantities, captions)), figures, notes)

    def _draws(self, case: Case, cell: Cell) -> Floats:
        """Of all thetas. Those beyond a bound are dropped."""
        fit = case.fits.fit_to(cell)
        free, own = fixed_and_variances(fit.model)[0], case.model.estimates.theta
        if self.uncertainty == "bootstrap":
            fit, weights = Bootstrap(name=self.name, model=self.model, samples=self.samples).weights(case, cell)
            refits = case.fits.refit(fit, weights, "Bootstrap")
            moves = (refits.values[refits.successful] - fit.values)[:, free]
        else:
            matrix = np.nan_to_num(case.fits.covariance(fit).matrix[np.ix_(free, free)] if free.any() else np.eye(0))
            normal = case.generator(self.name).standard_normal((self.samples // 2, len(matrix)))
            moves = np.vstack([normal, -normal]) @ lower_root(matrix).T * multipliers(n_subjects(fit))[1] / 1.96
        draws, thetas = np.tile(own, (len(moves), 1)), case.model.thetas
        draws[:, [not theta.fixed for theta in thetas]] += moves
        lower, upper = np.array([(theta.lower, theta.upper) for theta in thetas]).reshape(-1, 2).T
        return np.asarray(draws[((lower <= draws) & (draws <= upper)).all(axis=1)])

    def _quantities(self, typical: Typical, regimen: Regimen | None) -> Iterator[_Quantity]:
        if parameters := self._parameters(typical.case):
            for name, values in zip(parameters, typical.parameters(list(parameters.values())), strict=True):
                yield _Quantity(None, name, values)
        for analyte in typical.case.observations.analytes:
            if regimen and analyte.is_continuous and typical.is_concentration(regimen, analyte):
                for name, values in typical.exposures(regimen, analyte).items():
                    yield _Quantity(analyte.name or "", name, values)

    def _figure(self, family: str | None, caption: str, names: list[str], quantities: list[_Quantity]) -> Figure:
        own = [each for each in quantities if each.family == family]
        moved = np.any([abs(each.ratios[0] - 1) > SAME for each in own], axis=0) | (family is not None)
        panels = []
        for each in own:
            x, low, high = each.ratios[:, moved]
            band = Region(low=self.band[0], high=self.band[1], muted=True, label="No relevance")
            layers: list[Layer] = [
                band,
                Intervals(names=np.array(names)[moved].tolist(), x=x, low=low, high=high),
                Guide(x=1),
            ]
            title = each.name if family is None else f"{family} {each.name}".strip()
            panels.append(
                Panel(
                    title=title[0].upper() + title[1:] if family == "" else title,
                    x=Axis(label="Ratio", shared="ratio"),
                    layers=layers,
                )
            )
        name = "parameters" if family is None else f"exposure {family}".strip()
        return Figure(name=name, caption=caption, panels=panels if moved.any() else [], columns=3, key=True)


def _choices(case: Case, covariate: Covariate) -> tuple[float, list[float], Mapping[float, str]]:
    """The usual value, those to show, and the words for any that are categories."""
    known = covariate.at_first[np.isfinite(covariate.at_first)]
    if not covariate.levels:
        low, usual, high = (float(f"{value:.3g}") for value in np.quantile(known, [0.05, 0.5, 0.95]))
        return usual, [low, high], {}
    raw = case.data.columns[covariate.name]
    codes = [float(raw[covariate.values == k][0]) for k in range(len(covariate.levels))]
    return codes[np.bincount(known.astype(int)).argmax()], codes, dict(zip(codes, covariate.levels, strict=True))


def _tables(names: list[str], quantities: list[_Quantity], captions: Mapping[str | None, str]) -> Iterator[Table]:
    rows = [
        (f"{each.family or ''} {each.name}".strip(), name, value, *ratios)
        for each in quantities
        for name, value, ratios in zip(
            ["reference", *names], each.values[:, 0], [(1, np.nan, np.nan), *each.ratios.T], strict=True
        )
        if name == "reference" or each.family is not None or abs(ratios[0] - 1) > SAME
    ]
    columns = dict(
        zip(("quantity", "subject", "value", "ratio", "2.5%", "97.5%"), zip(*rows, strict=True), strict=True)
    )
    yield Table.of("effects", list(captions.values())[-1], columns)
