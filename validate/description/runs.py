"""The run record: what each NONMEM run that led to a model changed, and how it ended. Nothing is fitted for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import yaml

import pkcore
from pkcore.errors import InputError
from pkcore.formats.output import Output, failure_of, outputs_beside, outputs_of
from pkcore.spelling import choices
from pkcore.text import read_text
from validate.results.tables import Table
from validate.suite.schema import RunRecordSettings
from validate.suite.source import Source

_CAPTION = (
    "The run record, from NONMEM's output. The objective's change is from the parent, and is given only if the two "
    "runs have as many observations."
)


def streams_in(path: Path) -> list[Path]:
    """The file itself, or a folder's control streams in the order of their numbers."""
    if not path.is_dir():
        return [path]
    found = [each for each in path.iterdir() if each.suffix.lower() in (".ctl", ".mod") and each.is_file()]
    if not found:
        raise InputError("This folder has no .ctl or .mod file. Name the model, or the folder of the runs.", path)
    return sorted(found, key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(12), each.stem))


@dataclass(frozen=True, eq=False)
class _Run:
    stream: Path
    model: pkcore.Model | None  # None: it cannot be read, and its output must do
    outputs: list[Output]
    parent: str
    description: str

    @property
    def objective(self) -> float | None:
        return next((float(each.objective.values[0]) for each in self.outputs if each.objective), None)

    @cached_property
    def observations(self) -> int | None:
        texts = (read_text(each.path, stray_nuls=True) for each in self.outputs)
        return next((int(n) for text in texts for n in re.findall(r"TOT. NO. OF OBS RECS: *(\d+)", text)), None)

    @property
    def status(self) -> str:
        if not self.outputs:
            return "no output"
        if failure := failure_of(self.outputs[0], self.model):
            return failure
        is_searched = not (self.model and self.model.estimation and self.model.estimation.evaluate_only)
        has_errors = any(each.standard_errors for each in self.outputs)
        return ("successful" if is_searched else "evaluated") + "; no covariance" * (not has_errors)


class RunRecord:
    def __init__(self, settings: RunRecordSettings, source: Source) -> None:
        self.runs: dict[str, _Run] = {}
        for entry in settings.runs:
            if not (path := source.resolve(entry)).exists():
                raise source.error(f'There is no "{entry}". Paths are relative to the suite.', "run_record", "runs")
            for stream in streams_in(path):
                name = stream.stem if stream.stem not in self.runs else f"{stream.parent.name}/{stream.name}"
                self.runs[name] = _read(stream)
        for key, names in (
            ("parents", [*settings.parents, *settings.parents.values()]),
            ("descriptions", settings.descriptions),
        ):
            for name in (name for name in names if name not in self.runs):
                raise source.error(f'There is no run "{name}". {choices(name, self.runs)}', "run_record", key)
        self._settings = settings

    @property
    def files(self) -> Iterator[Path]:
        for run in self.runs.values():
            yield from (run.stream, *(each.path for each in run.outputs))

    def _parent(self, name: str) -> str:
        """PsN's notes call run12 just 12."""
        stated = self._settings.parents.get(name, self.runs[name].parent)
        known = (other for other in self.runs if other == stated or re.sub(r"^\D*0*", "", other) == stated.lstrip("0"))
        return next(known, stated) if stated else ""

    def _change(self, name: str) -> float | None:
        run, parent = self.runs[name], self.runs.get(self._parent(name))
        if not parent or run.objective is None or parent.objective is None:
            return None
        return run.objective - parent.objective if len({run.observations, parent.observations} - {None}) < 2 else None

    def table(self) -> Table:
        runs = self.runs.values()
        columns = {
            "run": list(self.runs),
            "parent": list(map(self._parent, self.runs)),
            "description": [self._settings.descriptions.get(name, run.description) for name, run in self.runs.items()],
            "objective": [run.objective for run in runs],
            "change in objective": list(map(self._change, self.runs)),
            "parameters": [len(run.model.estimated) if run.model else None for run in runs],
            "condition number": [
                next(filter(None, (each.condition_number for each in run.outputs)), None) for run in runs
            ],
            "status": [run.status for run in runs],
        }
        return Table.of("run-record", _CAPTION, columns, key=True)


def _read(stream: Path) -> _Run:
    model, text, notes = None, read_text(stream), _bbr_notes(stream.with_suffix(".yaml"))
    with suppress(InputError):
        model = pkcore.read_model(stream)
    outputs = next((found for path in outputs_of(stream) if (found := outputs_beside(path, model))), [])
    parent = _first(notes.get("based_on")) or _psn_note(text, "Based on").partition(" ")[0]
    description = _first(notes.get("description")) or _first(notes.get("notes")) or _psn_note(text, "Description")
    return _Run(stream, model, outputs, Path(parent).name, description or (own_title(model) if model else ""))


def own_title(model: pkcore.Model) -> str:
    """bbr replaces a run's title with a pointer to its notes."""
    return "" if model.title.startswith("From bbr:") else model.title.strip()


def _psn_note(text: str, heading: str) -> str:
    """It follows its heading, on that line and on the next ones up to another heading."""
    found = re.search(
        rf"^ *;; *(?:\d+\. *)?{heading} *:(.*(?:\n *;;(?! *\w*\d\.).*)*)", text, re.MULTILINE | re.IGNORECASE
    )
    return " ".join(found[1].replace(";;", " ").split()) if found else ""


def _bbr_notes(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        notes = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text, and nothing is constructed
    except yaml.YAMLError as error:
        raise InputError(f"This is not valid YAML ({' '.join(str(error).split())}). Mend it.", path) from None
    return notes if isinstance(notes, dict) else {}


def _first(value: object) -> str:
    value = value[0] if isinstance(value, list) and value else value
    return value.strip() if isinstance(value, str) else ""
