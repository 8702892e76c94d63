"""Which subjects the evidence for a covariate comes from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import ComputationError, InputError
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._references import RALPH
from validate.results.figures import Axis, Figure, Guide, Labels, Panel, Points
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.comparing import counterpart
from validate.suite.schema import ModelName
from validate.wording import count

SHOWN = 3  # of the subjects at each extreme


@register
class CovariateInfluence(Check):
    kind: str = "covariate_influence"
    base: ModelName  # the model without the covariate

    title = "Influence on the covariate"
    question = "Does the evidence for the covariate come from many subjects, or from one?"
    references = (RALPH,)
    metrics = {
        "p_driver": Metric("p-value of the support from a subject who drives the covariate"),
        "margin": Metric("fall of the objective beyond what significance needs"),
        "delta_ofv": Metric("objective less that of the base model"),
        "n_supporting": Metric("number of subjects who support the covariate"),
        "n_opposing": Metric("number of subjects who do not support the covariate"),
        "n_driving": Metric("number of subjects without whom the covariate is not significant"),
        "n_masking": Metric("number of subjects who mask the covariate"),
        "min_influence": Metric("influence of the most supporting subject"),
        "max_influence": Metric("influence of the most opposing subject"),
        "success_rate": Metric("share of deletions with both refits successful", "%"),
    }
    defaults = (
        default(
            "fail",
            "p_driver",
            min=SIGNIFICANCE,
            reason="Otherwise the covariate is in the model because of one outlier.",
        ),
        default("warn", "n_driving", max=0, reason="Otherwise one subject fewer would change the choice of model."),
        default("warn", "margin", min=0, reason="Otherwise these data do not prefer this model to the base model."),
        default("warn", "success_rate", min=100, reason="Otherwise a model cannot be fitted without some subject."),
    )

    def method(self) -> str:
        return (
            f"This model and the base model, {self.base}, were fitted to all subjects and again without each one. A "
            "subject's influence is the difference between the two objectives with all subjects, less that difference "
            "without the subject; a negative value supports the covariate. A subject drives the covariate if the "
            "likelihood-ratio test at 5% is significant only with it. It masks the covariate if the test is "
            "significant only without it, or if its influence alone is above the test's critical value."
        )

    def cases(self, case: Case) -> list[Case]:
        return [case, case.with_model(self.base)]

    def cells(self, case: Case) -> list[Cell]:
        if self.base == case.model_name:
            raise InputError(f'The base model must differ from the model that is checked, "{self.base}".')
        if _extra_parameters(case, self.base) < 0:
            raise InputError(f'The base model has more parameters than "{case.model_name}". Exchange the two.')
        return super().cells(case)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        base, same = counterpart(case, self.base, cell)
        fits = case.fits.baseline(cell), base.fits.baseline(same)
        if fits[0].method != fits[1].method:
            fits = case.fits.exact(fits[0]), base.fits.exact(fits[1])
        differences = _objectives(case, fits[0]) - _objectives(base, fits[1])
        whole, influence = differences[0], differences[0] - differences[1:]
        if np.isnan(influence).all():
            raise ComputationError("No deletion gave successful refits of both models.")
        extra = _extra_parameters(case, self.base)
        needed = float(special.chdtri(extra, SIGNIFICANCE)) if extra else 0.0  # of equal size, the lower one wins
        driving = (whole < -needed) & (differences[1:] >= -needed)
        masking = ((whole >= -needed) & (differences[1:] < -needed)) | (
            influence > special.chdtri(extra or 1, SIGNIFICANCE)
        )
        p_driver = len(influence) * special.chdtrc(extra or 1, -influence[driving].min(initial=0))
        roles = np.select(
            [driving, masking, influence < 0, influence >= 0], ["drives", "masks", "supports", "opposes"], "no refit"
        )
        ids, covariates = np.array([case.data.label(s) for s in cell.subjects]), self._covariates(case, cell)
        return Measurement(
            metrics={
                "p_driver": min(1, p_driver),
                "margin": -whole - needed,
                "delta_ofv": whole,
                "n_supporting": int((influence < 0).sum()),
                "n_opposing": int((influence >= 0).sum()),
                "n_driving": int(driving.sum()),
                "n_masking": int(masking.sum()),
                "min_influence": np.nanmin(influence),
                "max_influence": np.nanmax(influence),
                "success_rate": 100 * np.isfinite(influence).mean(),
            },
            tables=_tables({"ID": ids, **covariates, "influence": influence, "role": roles}),
            figures=[_figure(case.data.ids[cell.subjects], ids, covariates, influence)],
            notes=[
                f"{count(len(found), 'subject')} with the role '{role}': ID {', '.join(found)}."
                for role in ("drives", "masks", "no refit")
                if len(found := ids[roles == role])
            ],
        )

    def _covariates(self, case: Case, cell: Cell) -> dict[str, Floats]:
        """Those that the base model lacks, at each subject's first observation."""
        shared = case.with_model(self.base).observations.covariates
        first = np.searchsorted(case.observations.subject, cell.subjects)
        return {name: case.column(name)[first] for name in case.observations.covariates if name not in shared}


def _extra_parameters(case: Case, base: str) -> int:
    return len(case.fits.stated.estimated) - len(case.with_model(base).fits.stated.estimated)


def _objectives(case: Case, fit: pkcore.Fit) -> Floats:
    """Of all subjects, and then without each; NaN where that refit was not successful."""
    refits = case.fits.deletions(fit)
    return np.append(fit.ofv, np.where(refits.successful, refits.ofv, np.nan))


def _extremes(influence: Floats) -> list[int]:
    ranked = np.argsort(influence)[: np.isfinite(influence).sum()].tolist()
    return list(dict.fromkeys(ranked[:SHOWN] + ranked[-SHOWN:]))


def _tables(columns: dict[str, NDArray[Any]]) -> list[Table]:
    extremes = {name: values[_extremes(columns["influence"])] for name, values in columns.items()}
    return [
        Table.of("extremes", "The subjects who most support the covariate, and who most oppose it.", extremes),
        Table.of("subjects", "Every subject's influence.", columns, listing=True),
    ]


def _figure(numbers: Floats, ids: NDArray[np.str_], covariates: dict[str, Floats], influence: Floats) -> Figure:
    named = _extremes(influence)
    panels = [
        Panel(
            x=Axis(label=label),
            y=Axis(label="Influence on the difference in objective"),
            layers=[Points(x=x, y=influence), Guide(y=0), Labels(x=x[named], y=influence[named], texts=[*ids[named]])],
        )
        for label, x in {"Subject ID": numbers, **covariates}.items()
    ]
    return Figure(name="influence", caption="Subjects below the line support the covariate.", panels=panels)
