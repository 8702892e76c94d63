"""The text of a draft."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pkcore
from pkcore.errors import InputError
from pkcore.formats.output import outputs_of
from pkcore.model.endpoints import Likelihood
from validate.checks import kinds
from validate.description.runs import own_title
from validate.drafting import plan
from validate.drafting.divisions import condition, likely_strata, lowest_quantified, treatment_strata
from validate.drafting.sizing import Costs, duration, sized
from validate.drafting.toml import comment, key, table
from validate.files import relative_path
from validate.study.case import Case
from validate.study.memo import remembered
from validate.study.study import Study
from validate.suite.schema import INTERNAL, ModelSettings, SuiteSettings
from validate.suite.source import Source
from validate.wording import listed

MODEL = "final"
EXPECTED = "It should take"
_MOST_STRATA, _USED_STRATA = 4, 2
_CONTEXT = {
    "question": "What is the model to answer?",
    "context_of_use": "What will it be used for, and in whom?",
    "model_influence": "Low, medium or high: how much the decision rests on the model.",
    "consequence": "Low, medium or high: what a wrong decision would cost.",
    "model_risk": "Low, medium or high: the two together.",
}


class _Unfitted(Study):
    """A draft needs only the form of the model, so any values will do."""

    @remembered
    def stated_model(self, name: str, /) -> pkcore.Model:
        model = super().stated_model(name)
        return replace(model, estimation=replace(model.estimation, evaluate_only=True)) if model.estimation else model


def draft_suite(
    path: Path,
    model: Path,
    data: Path | None = None,
    estimates: Path | None = None,
    quick: bool = False,
    problem: int | None = None,
    runs: Sequence[Path] = (),
) -> str:
    """`path` is where the suite will be. `quick` gives counts that suit only a first look."""
    stated = pkcore.read_model(model, problem=problem)
    if not (data or stated.layout.path):
        raise InputError("The model names no data file. Give one with --data.", model)
    data = data or _as_bbr_finds(model, stated.layout.path)
    pkcore.read_data(stated, data)  # here, so that an error names the file and not a suite that does not exist yet
    found, remark = _estimates(model, stated, estimates)
    given = {"file": model, "estimates": found, "data": data}
    files = {role: file for role, file in given.items() if file}
    choice = {"problem": problem} if problem else {}
    absolute = ModelSettings.model_validate({role: str(file.absolute()) for role, file in files.items()} | choice)
    case = _Unfitted(SuiteSettings(models={MODEL: absolute}, check=[{}]), Source(path, "")).case(MODEL, INTERNAL)
    strata = dict(list(likely_strata(case).items())[:_MOST_STRATA])
    arms = {} if all(analyte.is_continuous for analyte in case.observations.analytes) else treatment_strata(case)
    entries = list(plan.entries(case, list(strata)[:_USED_STRATA], list(arms), quick))
    if all(entry.left_out for entry in entries):
        raise InputError(f"No check applies: {listed(list(dict.fromkeys(str(e.left_out) for e in entries)))}.", model)
    planned, (entries, seconds) = entries, sized(entries, Costs.of(case))
    relative = {role: _relative(file, path.parent) for role, file in files.items()} | choice
    parts = [
        _head(path, own_title(stated) or f"Evaluation of {model.name}", quick, entries != planned, seconds),
        _context(entries),
        comment("Units label the report, by the name of a column or parameter.")
        + "\n"
        + table("[units]", {"TIME": "h"}, False),
        f"{comment(remark)}\n{table(f'[models.{MODEL}]', relative)}",
        comment("Your own text for the report, in Markdown, and a Word file whose styles it should take.")
        + "\n"
        + table("[report]", {"introduction": "introduction.md", "template": "template.docx"}, active=False),
        comment("The runs that led to the model. Parents come from PsN's or bbr's notes, or from `parents`.")
        + "\n"
        + table("[run_record]", {"runs": [_relative(run, path.parent) for run in runs or [model.parent]]}, bool(runs)),
        table("[models.base]", {"file": "base.ctl"}, active=False),
        table("[data.external]", {"file": "external.csv"}, active=False),
        *_analytes(case),
        *(table(f"[strata.{key(name)}]", keys) for name, keys in (arms | strata).items()),
        *map(_check, [*entries, *plan.further_entries()]),
    ]
    return "\n\n".join(parts) + "\n"


def _as_bbr_finds(model: Path, named: Path | None) -> Path | None:
    """It runs a model in a folder of the model's name, and $DATA is written to suit that."""
    if named is None or named.exists() or not named.is_relative_to(model.parent):
        return None
    found = Path(os.path.normpath(model.with_suffix("") / named.relative_to(model.parent)))
    return found if found.is_file() else None


def _estimates(path: Path, model: pkcore.Model, given: Path | None) -> tuple[Path | None, str]:
    validated = "These estimates are validated as they are. Without them, the model would be fitted."
    if given:
        pkcore.read_estimates(given, model)
        return given, validated
    refusals = []
    for file in outputs_of(path):
        try:
            pkcore.read_estimates(file, model)
        except InputError as error:
            refusals.append(f"{file.name} is not used: {error.cause}")
        else:
            return file, " ".join([*refusals, validated])
    fitted = model.estimation and not model.estimation.evaluate_only
    how = "is fitted" if fitted else "is validated at the values that it states"
    return None, " ".join([*refusals, f'The model {how}. To validate a run\'s estimates, add: estimates = "run.ext"'])


def _relative(file: Path, folder: Path) -> str:
    return relative_path(file.parent.resolve() / file.name, folder.resolve())


def _head(path: Path, title: str, quick: bool, is_cut: bool, seconds: float) -> str:
    remarks = [
        f"Run with: pytest --pkvalid {path.name} --pkvalid-report=report",
        f"{EXPECTED} {duration(seconds)} on the machine that drafted it.",
        *["This model is slow, so some counts were lowered to that end. Raise them if you have the time."] * is_cut,
        "Each check has its kind's default limits. Replace any of them before the first run, as in:",
        '  fail.condition_number = { max = 1000, reason = "..." }',
        *(["The counts of simulations and refits suit a first look, and are too low for a report."] if quick else []),
    ]
    return "\n".join([*map(comment, remarks), table("", {"title": title, "seed": 1})])


def _context(entries: list[plan.Entry]) -> str:
    """What was left out is a limitation, so that a reader of the report learns of it too."""
    reasons: dict[str, list[str]] = {}
    for entry in entries:
        if entry.left_out:
            reasons.setdefault(entry.left_out, []).append(kinds()[entry.kind].title.lower())
    limitations = [
        f"The suite leaves out {listed(list(dict.fromkeys(left_out)))}: {reason}."
        for reason, left_out in reasons.items()
    ]
    stated = table("[context]", {"limitations": limitations} if limitations else {})
    return "\n".join([comment("The report prints what the model is for."), stated, table("", _CONTEXT, active=False)])


def _analytes(case: Case) -> Iterator[str]:
    analytes, unit = case.observations.analytes, case.model.units.get("concentration")
    if len(analytes) > 1:
        yield comment('The analytes, which no check pools. Rename them, and give each its unit, as in: unit = "mg/L"')
    for analyte in analytes:
        form, keys = analyte.endpoint.form, dict[str, Any]()
        remarks = [f"Found to be: {form.description}.", *([form.reason] if isinstance(form, Likelihood) else [])]
        if len(analytes) > 1 and (where := condition(case, analyte)):
            keys["where"] = where
        if len(analytes) == 1 and unit and analyte.is_continuous:
            keys["unit"] = unit
        if (limit := lowest_quantified(case, analyte)) is not None:
            keys["lloq"] = limit
            remarks.append(
                "Records flagged as below the limit are left out. This is the lowest value that is not: give the "
                "assay's limit."
            )
        active, name = bool(keys or analyte.name), analyte.name or ("drug" if analyte.is_continuous else "response")
        stated = table(
            f"[analytes.{key(name)}]", keys if active else {"unit": "mg/L"} if analyte.is_continuous else {}, active
        )
        yield "\n".join([*map(comment, remarks), stated])


def _check(entry: plan.Entry) -> str:
    question = kinds()[entry.kind].question
    remark = f"{question} Left out: {entry.left_out}." if entry.left_out else question
    return f"{comment(remark)}\n{table('[[check]]', {'kind': entry.kind, **entry.keys}, not entry.left_out)}"
