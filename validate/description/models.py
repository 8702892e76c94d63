"""A model, as the report presents it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import pkcore
from pkcore.errors import PkError
from pkcore.formats.output.psn import read_psn_bootstrap
from pkcore.model.definition import Estimation
from pkcore.text import read_text
from validate.checks.reproduction import unreproduced
from validate.description.diagnostics import diagnostics
from validate.description.equations import responses, tidied, write_equations
from validate.description.flows import diagram
from validate.description.origins import by_origin
from validate.description.parameters import parameter_table
from validate.description.runs import own_title
from validate.results.figures import Axis, Figure, Panel
from validate.results.record import ModelSummary
from validate.study.case import Case
from validate.study.estimates import covariance_notes
from validate.study.scales import theta_scales
from validate.study.study import Study
from validate.wording import sentence

_METHODS = {
    "FO": "the first-order method (FO)",
    "FOCE": "first-order conditional estimation (FOCE)",
    "Laplace": "the Laplace approximation",
    "exact": "the exact likelihood, with adaptive importance sampling",
}
_DIAGRAM = (
    "The compartments; observations depend on the shaded ones. A solid arrow is a flow, and its label is the rate for "
    "each unit of amount in its source. The equations have the rates that are too long for a label."
)
_INFLUENCE = " A dashed arrow means that the amount in one compartment enters a rate of another."


def describe_model(study: Study, name: str) -> ModelSummary:
    """As its files state it."""
    settings, model = study.settings.models[name], study.stated_model(name)
    if (psn := study.psn_bootstrap(name)) and settings.estimates:
        read_psn_bootstrap(psn, model)  # so that another model's is refused before any work
    return ModelSummary(
        name=name,
        title=own_title(model),
        file=settings.file,
        text=read_text(study.source.resolve(settings.file)),
        estimates_file=settings.estimates,
        method=_method(model.estimation, bool(settings.estimates) or model.estimation.evaluate_only)
        if model.estimation
        else None,
        notes=[*model.notes, *unreproduced(study, name)],
    )


def _method(estimation: Estimation, is_given: bool) -> str:
    used = _METHODS[estimation.method] + " with interaction" * (estimation.interaction and estimation.method != "exact")
    return (
        f"{used}; the given values were estimated by {estimation.stands_in_for}"
        if is_given and estimation.stands_in_for
        else used
    )


def with_structure(summary: ModelSummary, case: Case) -> ModelSummary:
    """Adds the equations and the diagram. The data of `case` tell what is dosed and observed."""
    model = tidied(case.fits.stated)
    observed = responses(model, case.data, {analyte.name: analyte.rows for analyte in case.observations.analytes})
    equations, notation = write_equations(model, observed)
    figures = []
    if model.system and (drawn := diagram(model, case.data, observed, notation)).boxes:
        caption = _DIAGRAM + (_INFLUENCE if any(arrow.dashed for arrow in drawn.arrows) else "")
        figures.append(Figure(name="compartments", caption=caption, panels=[Panel(x=Axis(), layers=[drawn])], key=True))
    return summary.model_copy(update={"equations": equations, "figures": figures})


def with_estimates(summary: ModelSummary, study: Study, seen: Case, is_gated: bool) -> ModelSummary:
    """`seen` is the model on its own data, unless its estimates are given and the suite has no use for those."""
    case = seen.internal
    scales = theta_scales(case.fits.stated, study.scales(summary.name))
    if seen is not case or case.fits.stated.estimation is None:
        return summary.model_copy(update={"tables": [parameter_table(seen, case.model, scales)]})
    try:
        fit = case.fit()
    except PkError as error:
        return summary.model_copy(update={"status": str(pkcore.Status.FAILED), "message": sentence(error)})
    notes, covariance, psn, figures = [*summary.notes, *fit.notes], None, None, []
    with _noted(notes):
        covariance = case.fits.covariance(fit)
        notes += covariance_notes(fit)
    with _noted(notes):
        psn = read_psn_bootstrap(path, fit.model) if (path := study.psn_bootstrap(summary.name)) else None
    with _noted(notes):
        figures = list(diagnostics(case, fit)) if is_gated else []
    tables = [parameter_table(case, fit.model, scales, fit, covariance), *by_origin(case, fit, covariance, psn)]
    found: dict[str, Any] = {"status": str(fit.status), "message": fit.message, "ofv": fit.ofv}
    found["method"] = fit.model.estimation and _method(fit.model.estimation, case.fits.is_given)
    return summary.model_copy(
        update=found | {"tables": tables, "diagnostics": figures, "notes": list(dict.fromkeys(notes))}
    )


@contextmanager
def _noted(notes: list[str]) -> Iterator[None]:
    """What cannot be shown is told of, and does not cost the report."""
    try:
        with np.errstate(all="ignore"):
            yield
    except PkError as error:
        notes.append(sentence(error))
