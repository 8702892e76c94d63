"""Where a run's inputs came from, and what it ran on."""

import hashlib
import platform
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pkcore.kernel import instruction_set
from validate.description.narrative import narrative_files
from validate.files import relative_path
from validate.results.record import InputFile
from validate.study.case import Case
from validate.study.study import Study

LIBRARIES = ("pkvalid", "numpy", "scipy", "pandas", "matplotlib", "pydantic", "pytest", "typst", "python-docx")


def versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}


def machine() -> str:
    return f"{platform.platform()}, {instruction_set}"


def input_files(study: Study, cases: Iterable[Case], checks: Iterable[object], runs: Iterable[Path]) -> list[InputFile]:
    return [
        InputFile(role=role, path=relative(path, study), sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        for role, path in dict.fromkeys(_inputs(study, cases, checks, runs))
    ]


def _inputs(
    study: Study, cases: Iterable[Case], checks: Iterable[object], runs: Iterable[Path]
) -> Iterator[tuple[Literal["suite", "model", "estimates", "data", "check", "run", "report"], Path]]:
    yield "suite", study.source.path
    for case in cases:
        settings = study.settings.models[case.model_name]
        yield "model", study.source.resolve(settings.file)
        for path in study.stated_model(case.model_name).inputs:
            yield "model", path
        if settings.estimates:
            yield "estimates", study.source.resolve(settings.estimates)
        if psn := study.psn_bootstrap(case.model_name):
            yield "run", psn
        for path in study.data_files(case.model_name, case.data_name):
            yield "data", path
    yield from (("run", path) for path in runs)
    yield from (("report", path) for _, path in narrative_files(study))
    for module in (type(check).__module__ for check in checks):  # a user's own kind is an input too
        if not module.startswith("validate.") and (file := getattr(sys.modules.get(module), "__file__", None)):
            yield "check", Path(file)


def relative(path: Path, study: Study) -> str:
    return relative_path(path, study.source.path.parent)
