"""How well the model predicts subjects that it was not fitted to."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError, InputError
from pkcore.model.graph import leaves
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._panels import agreement, on_one_scale
from validate.checks._references import RALPH, SHEINER_BEAL
from validate.checks.base import P_GLOBAL, unbiased
from validate.results.figures import Figure
from validate.results.record import Criterion
from validate.results.tables import Table
from validate.statistics.accuracy import percent_errors, rmse_interval
from validate.statistics.calibration import SIGNIFICANCE
from validate.statistics.classic import t_test
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.comparing import counterpart
from validate.study.conditions import column_named
from validate.study.estimates import largest, standard_errors
from validate.study.folds import Folds
from validate.study.quantities import shrinkage_notes
from validate.study.scales import Scales
from validate.suite.schema import ModelName

SIGN_FLIPS = 1000  # as many as there are simulations by default, so that all are calibrated as one group
PRINTED_FOLDS = 7  # a table with a column for each of more folds is too wide to print


@register
class CrossValidation(Check):
    kind: str = "cross_validation"
    folds: Annotated[int, Field(ge=2)] = 5
    fold_column: str | None = None  # its values are the folds, in place of a random division
    parameter: str | None = None  # such as "CL": a variable of the model, or an expression of them
    base: ModelName | None = None  # a model to compare with
    standard_errors: bool = True  # they take a covariance step for each training set

    title = "Cross-validation"
    question = "Does the model predict subjects that it was not fitted to?"
    references = (RALPH, SHEINER_BEAL)
    metrics = {
        "bias": Metric("geometric mean error of the parameter in held-out subjects", "%", p_value="p_bias"),
        "mpe": Metric("mean error of the parameter", "%"),
        "rmse": Metric("root mean squared percent error of the parameter", "%"),
        "rmse_absolute": Metric("root mean squared error, in the parameter's units"),
        "rmse_base": Metric("percent RMSE of the base model", "%"),
        "delta_rmse": Metric("percent RMSE less that of the base model", " points"),
        "p_paired": Metric("p-value of the paired t-test of the squared errors"),
        "held_out_ofv": Metric("objective of the held-out subjects"),
        "optimism": Metric("held-out objective less the fitted one"),
        "delta_held_out_ofv": Metric("held-out objective less that of the base model"),
        "p_worse": Metric("p-value of a held-out objective above the base model's"),
        "max_shift": Metric("largest shift of a structural parameter in a training set", "%"),
        "success_rate": Metric("share of successful fits to the training sets", "%"),
        "p_bias": Metric("calibrated p-value of the bias", explained_by="bias"),
        **P_GLOBAL,
    }
    defaults = (
        default("fail", "success_rate", min=80, reason="A model that often fails to refit is unstable."),
        unbiased("bias"),
        default("warn", "p_global", min=SIGNIFICANCE, reason="Otherwise the parameter is biased beyond chance."),
        default("warn", "p_worse", min=SIGNIFICANCE, reason="Otherwise the base model predicts new subjects better."),
    )

    def criteria(self) -> list[Criterion]:
        needs = {"bias": self.parameter, "p_global": self.parameter, "p_worse": self.base}
        return [limit for limit in super().criteria() if not limit.default or needs.get(limit.metric, True)]

    def method(self) -> str:
        division = f"by {self.fold_column}" if self.fold_column else f"at random into {self.folds} folds"
        errors = (
            f" The error of {self.parameter} is 100 (population - Bayesian) / Bayesian, where both come from the "
            "training set's estimates and the Bayesian value is the held-out subject's MAP estimate. The bias is "
            f"tested against {SIGN_FLIPS} random changes of the signs of the subjects' log ratios."
        )
        base = f" The base model, {self.base}, was treated alike on the same folds, and compared by paired t-tests."
        return (
            f"The subjects were divided {division}. The model was fitted without each fold in turn and evaluated on "
            f"that fold; a stratum is judged on its own held-out subjects.{errors if self.parameter else ''}"
            f"{base if self.base else ''}"
        )

    def cases(self, case: Case) -> list[Case]:
        return [case, *([case.with_model(self.base)] if self.base else [])]

    def cells(self, case: Case) -> list[Cell]:
        if self.base == case.model_name:
            raise InputError(f'The base model must differ from the model that is checked, "{self.base}".')
        for one in self.cases(case):
            if self.parameter and not leaves([one.quantity(self.parameter)], "eta"):
                raise InputError(f'{self.parameter} has no eta in model "{one.model_name}", so no Bayesian estimate.')
        if self.fold_column and len(set(self._folds(case))) < 2:
            raise InputError(f"{self.fold_column} is the same for all subjects, so it cannot divide them into folds.")
        return super().cells(case)

    def _folds(self, case: Case) -> tuple[int, ...]:
        first = np.unique(case.observations.subject, return_index=True)[1]
        if self.fold_column:
            values = case.column(column_named(case.data, self.fold_column))[first]
            return tuple(np.unique(values, return_inverse=True)[1].tolist())
        if len(first) < self.folds:
            raise ComputationError(f"There are fewer subjects ({len(first)}) than folds ({self.folds}).")
        return tuple((case.generator(self.name).permutation(len(first)) % self.folds).tolist())

    def measure(self, case: Case, cell: Cell) -> Measurement:
        own = self._held_out(case, case)
        base = self._held_out(counterpart(case, self.base, cell)[0], case) if self.base else None
        folds, everyone, whole = own.folds, np.unique(case.observations.subject), cell.stratum is None
        chosen = np.isin(everyone, cell.subjects)
        shifts = case.fits.scales.shifts(folds.training.values, folds.fit.values)
        metrics = _compared(own, base, chosen) | {
            "optimism": (folds.objectives - folds.fit.individual_ofv)[chosen].sum(),
            "max_shift": largest(shifts[:, case.fits.structural(folds.fit)]),
            "success_rate": 100 * folds.training.successful.mean(),
        }
        signs = case.generator(self.name, "signs").choice([-1.0, 1.0], (SIGN_FLIPS + 1, len(everyone)))
        signs[0] = 1
        bias = 100 * np.expm1(signs[:, chosen] @ np.log(own.population / own.bayesian)[chosen] / chosen.sum())
        notes = shrinkage_notes(folds.fit, case.quantity(self.parameter)) if self.parameter else []
        return Measurement(
            metrics=metrics | {"bias": bias[0]},
            replicated={"bias": bias} if self.parameter else {},
            tables=[
                _fold_table(own, base, chosen),
                *(
                    [*_estimate_tables(folds, case.fits.scales, self.standard_errors), _listing(own, base)]
                    if whole
                    else []
                ),
            ],
            figures=[_figure(self.parameter, own, base)] if whole and self.parameter else [],
            notes=notes + _unsuccessful(own, base),
        )

    def _held_out(self, case: Case, divided: Case) -> _HeldOut:
        return _HeldOut.of(case, case.fits.cross_validation(self._folds(divided)), self.parameter)


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """One model's values of the parameter for each subject; NaN if the check names none."""

    model: str
    folds: Folds
    population: Floats
    bayesian: Floats

    @classmethod
    def of(cls, case: Case, folds: Folds, parameter: str | None) -> Self:
        if parameter is None:
            return cls(case.model_name, folds, *np.full((2, len(folds.fold)), np.nan))
        population, bayesian = (folds.parameter(case.quantity(parameter), bayesian) for bayesian in (False, True))
        if not (population * bayesian > 0).all():
            raise ComputationError(f"{parameter} is zero or changes sign for some subject, so it has no percent error.")
        if np.array_equal(population, bayesian):
            raise ComputationError(f"{parameter} does not vary between subjects in model {case.model_name}.")
        return cls(case.model_name, folds, population, bayesian)

    @property
    def errors(self) -> Floats:
        return percent_errors(self.population, self.bayesian)


def _compared(own: _HeldOut, base: _HeldOut | None, chosen: Mask) -> dict[str, float]:
    errors, objectives = own.errors[chosen], own.folds.objectives[chosen]
    metrics = {
        "mpe": errors.mean(),
        "rmse": rmse_interval(errors).value,
        "rmse_absolute": rmse_interval((own.population - own.bayesian)[chosen]).value,
        "held_out_ofv": objectives.sum(),
    }
    if base is None:
        return metrics
    rmse, losses = rmse_interval(base.errors[chosen]).value, objectives - base.folds.objectives[chosen]
    return metrics | {
        "rmse_base": rmse,
        "delta_rmse": metrics["rmse"] - rmse,
        "p_paired": _paired(errors**2 - base.errors[chosen] ** 2),
        "delta_held_out_ofv": losses.sum(),
        "p_worse": _paired(losses) / 2 if losses.sum() > 0 else 1 - _paired(losses) / 2,
    }


def _paired(differences: Floats) -> float:
    return np.nan if len(differences) < 2 else t_test(differences) if differences.any() else 1


def _unsuccessful(*models: _HeldOut | None) -> list[str]:
    return [
        f"The fit of model {one.model} without fold {k} ended as {status}; its estimates were used as they stood."
        for one in filter(None, models)
        for k, status in enumerate(one.folds.training.status, 1)
        if not status.is_successful
    ]


def _fold_table(own: _HeldOut, base: _HeldOut | None, chosen: Mask) -> Table:
    fold = own.folds.fold
    sets = {str(k + 1): chosen & (fold == k) for k in np.unique(fold[chosen])} | {"combined": chosen}
    found = [_compared(own, base, subjects) for subjects in sets.values()]
    headings = {"rmse_base": "base RMSE (%)", "rmse": "RMSE (%)", "delta_rmse": "difference", "p_paired": "p"}
    headings = {} if np.isnan(own.errors).all() else headings
    headings |= {"held_out_ofv": "held-out objective", "delta_held_out_ofv": "less the base's"}
    columns = {heading: [row[name] for row in found] for name, heading in headings.items() if name in found[0]}
    sizes = {"fold": list(sets), "subjects": [subjects.sum() for subjects in sets.values()]}
    sizes["training objective"] = [*own.folds.training.ofv[np.unique(fold[chosen])], None]
    return Table.of("folds", "The held-out subjects of each fold.", sizes | columns, len(sets) > 40)


def _estimate_tables(folds: Folds, scales: Scales, with_errors: bool) -> list[Table]:
    values = np.vstack([folds.fit.values, folds.training.values])
    tables = [("estimates", "Estimates from all subjects and from each training set.", scales.natural(values))]
    if with_errors:
        errors = np.vstack([standard_errors(folds.fit), folds.training_errors()])
        tables.append(("precision", "Their relative standard errors (%).", scales.relative_errors(errors, values)))
    headings = ["all", *(f"training {k}" for k in range(1, len(values)))]
    names = {"parameter": scales.names}
    return [
        Table.of(name, caption, names | dict(zip(headings, rows, strict=True)), len(rows) > 1 + PRINTED_FOLDS)
        for name, caption, rows in tables
    ]


def _listing(own: _HeldOut, base: _HeldOut | None) -> Table:
    data = own.folds.fit.data
    columns = {"ID": map(data.label, range(data.n_subjects)), "fold": own.folds.fold + 1}
    for prefix, one in {"": own, "base ": base}.items():
        if one:
            columns |= {f"{prefix}objective": one.folds.objectives}
        if one and not np.isnan(one.errors).all():
            columns |= {f"{prefix}population": one.population, f"{prefix}Bayesian": one.bayesian}
    return Table.of("subjects", "Each subject, when held out.", columns, listing=True)


def _figure(parameter: str, *models: _HeldOut | None) -> Figure:
    panels = [
        agreement(f"Bayesian {parameter}", one.bayesian, f"Population {parameter}", one.population, one.model)
        for one in filter(None, models)
    ]
    return Figure(
        name="parameter", caption=f"{parameter} of the held-out subjects.", panels=on_one_scale(panels, parameter)
    )
