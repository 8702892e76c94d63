"""Describes the models and data that a run used, and where they came from."""

import hashlib
import os
import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import numpy as np

import pkcore
from pkcore.errors import PkError
from pkcore.text import read_text
from validate.results.record import DataSummary, InputFile, ModelSummary
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.study import Study
from validate.wording import sentence

LIBRARIES = ("pkvalid", "numpy", "scipy", "pandas", "matplotlib", "pydantic", "pytest")


def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}


def machine() -> str:
    from pkcore.kernel import instruction_set

    return f"{platform.platform()}, {instruction_set}"


def input_files(study: Study, cases: Iterable[Case]) -> list[InputFile]:
    return [
        InputFile(role=role, path=_relative(path, study), sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        for role, path in dict.fromkeys(_inputs(study, cases))
    ]


def _inputs(
    study: Study, cases: Iterable[Case]
) -> Iterator[tuple[Literal["suite", "model", "estimates", "data"], Path]]:
    yield "suite", study.source.path
    for case in cases:
        settings = study.settings.models[case.model_name]
        yield "model", study.source.resolve(settings.file)
        if settings.estimates:
            yield "estimates", study.source.resolve(settings.estimates)
        for path in study.data_files(case.model_name, case.data_name):
            yield "data", path


def _relative(path: Path, study: Study) -> str:
    return Path(os.path.relpath(path, study.source.path.parent)).as_posix()


def describe_data(case: Case) -> DataSummary:
    data = case.data
    return DataSummary(
        name=case.data_name,
        model=case.model_name,
        files=[_relative(path, case.study) for path in case.study.data_files(case.model_name, case.data_name)],
        n_subjects=data.n_subjects,
        n_records=data.n_records,
        n_observations=data.n_observations,
        exclusions=dict(data.exclusions),
        notes=list(data.findings),
    )


def describe_model(study: Study, name: str) -> ModelSummary:
    settings, model = study.settings.models[name], study.stated_model(name)
    return ModelSummary(
        name=name,
        title=model.title,
        file=settings.file,
        text=read_text(study.source.resolve(settings.file)),
        estimates_file=settings.estimates,
        notes=list(model.notes),
    )


def with_estimates(summary: ModelSummary, case: Case, has_data: bool) -> ModelSummary:
    """`case` is the model on its own data, which a suite with given estimates need not have."""
    if not has_data or case.study.stated_model(case.model_name).estimation is None:
        return summary.model_copy(update={"tables": [_parameters(case.model)]})
    try:
        fit = case.fit()
    except PkError as error:
        return summary.model_copy(update={"status": str(pkcore.Status.FAILED), "message": sentence(error)})
    notes = [*summary.notes, *fit.notes]
    try:
        parameters = _parameters(fit.model, case.covariance(fit))
    except PkError as error:
        parameters, notes = _parameters(fit.model), [*notes, sentence(error)]
    found = {"status": str(fit.status), "message": fit.message, "ofv": fit.ofv, "tables": [parameters, _shrinkage(fit)]}
    return summary.model_copy(update=found | {"notes": list(dict.fromkeys(notes))})


def _parameters(model: pkcore.Model, covariance: pkcore.Covariance | None = None) -> Table:
    estimates, fixed = model.estimates, [theta for theta in model.thetas if theta.fixed]
    values = np.array([parameter.of(estimates) for parameter in model.estimated] + [theta.value for theta in fixed])
    names = [parameter.name for parameter in model.estimated] + [f"{theta.name} (fixed)" for theta in fixed]
    columns: dict[str, object] = {"parameter": names, "estimate": values}
    if covariance:
        errors = np.append(covariance.standard_errors, [np.nan] * len(fixed))
        columns |= {"SE": errors, "RSE (%)": 100 * errors / np.where(values == 0, np.nan, np.abs(values))}
    return Table.of("parameters", "The values under validation. Omega and sigma are on the variance scale.", columns)


def _shrinkage(fit: pkcore.Fit) -> Table:
    effects = [f"eta({name})" for name in fit.model.eta_names] + [f"eps({name})" for name in fit.model.eps_names]
    columns = {"random effect": effects, "shrinkage (%)": [*fit.eta_shrinkage, *fit.eps_shrinkage]}
    return Table.of("shrinkage", "Shrinkage, on the scale of the standard deviation.", columns)
