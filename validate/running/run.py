"""A run of one suite, with or without pytest."""

import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from pkcore.errors import InputError
from pkcore.executors.base import Executor
from validate.checks import Check, kinds
from validate.checks.reproduction import implied_checks
from validate.description import provenance
from validate.description.data import describe_data
from validate.description.models import describe_model, with_estimates, with_structure
from validate.description.narrative import read_narrative
from validate.description.parameters import with_resampling
from validate.description.runs import RunRecord
from validate.progress import Tracker, silent
from validate.results.record import Context, ModelSummary, Outcome, Provenance, Results, Section, Verdict, overall
from validate.running.job import Job, Jobs
from validate.running.occupancy import require_analytes
from validate.study.case import Case
from validate.study.study import Study
from validate.suite.reading import read_suite
from validate.suite.schema import INTERNAL


class Run:
    """Making one reads every input, and raises InputError for a bad one. It fits and simulates nothing."""

    def __init__(
        self,
        path: Path,
        threads: int | None = None,
        track: Tracker = silent,
        executor: Executor | None = None,
        kept: Path | None = None,
        warnings_fail: bool = False,
    ) -> None:
        """Warnings fail if either the caller or the suite says so."""
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self.suite = read_suite(path, kinds())
        self.study = Study(self.suite.settings, self.suite.source, threads, track, executor, kept)
        self.warnings_fail = warnings_fail or self.suite.settings.warnings_fail
        checks = [*self.suite.checks, *implied_checks(self.study, self.suite.checks)]
        self._maker = Jobs(self.study, checks, self.warnings_fail)
        self.jobs = [job for index, check in enumerate(checks) for job in self._jobs(check, index)]
        self._cases = list(dict.fromkeys(self._needed_cases()))
        record = RunRecord(runs, self.suite.source) if (runs := self.suite.settings.run_record) else None
        self._run_record, self._narrative = record.table() if record else None, read_narrative(self.study)
        self.inputs = provenance.input_files(self.study, self._cases, checks, record.files if record else ())
        require_analytes(self._cases)  # also reads the data, and checks them against the suite
        names = dict.fromkeys(case.model_name for case in self._cases)
        self._models = [describe_model(self.study, name) for name in names]

    @property
    def topics(self) -> list[tuple[str, ...]]:
        """Each data set, model and job that a report will describe."""
        data = [("data", case.data_name) for case in self._cases]
        return [*data, *((model.name,) for model in self._models), *(job.application.key for job in self.jobs)]

    def _jobs(self, check: Check, index: int) -> Iterator[Job]:
        for model in check.model:
            for data in check.data:
                case = self.study.case(model, data)
                try:
                    yield self._maker.new(check, case)
                except InputError as error:
                    if error.source:
                        raise
                    raise self.suite.source.error(f'Check "{check.name}": {error.cause}', "check", index) from None

    def _needed_cases(self) -> Iterator[Case]:
        for job in self.jobs:
            for case in job.check.cases(job.case):
                if not case.fits.is_given:
                    yield case.internal
                yield case

    def results(self, outcomes: Iterable[Outcome], sections: Iterable[Section], in_full: bool = True) -> Results:
        """Puts what was found in the suite's order. `in_full` adds what only a report shows, which takes a while."""
        planned = [job.item(cell) for job in self.jobs for cell in job.cells]
        found = {outcome.identity: outcome for outcome in outcomes}
        checks = [found[item.identity] for item in planned if item.identity in found]
        not_run = [item for item in planned if item.identity not in found]
        by_key = {section.key: section for section in sections}
        jobs = [job for job in self.jobs if job.application.key in by_key]
        shown = [by_key[job.application.key] for job in jobs]
        used = {case.model_name for job in jobs for case in job.check.cases(job.case)} if in_full else set()
        reservations = list(dict.fromkeys(each for section in shown for each in section.reservations))
        return Results(
            title=self.suite.title,
            verdict=Verdict.PARTIAL if not_run else overall(checks, reservations, self.warnings_fail),
            provenance=self._provenance(in_full),
            checks=checks,
            not_run=not_run,
            reservations=reservations,
            warnings_fail=self.warnings_fail,
            context=Context(**dict(self.suite.settings.context)),
            narrative=self._narrative,
            run_record=self._run_record,
            units={name: unit for case in self._cases for name, unit in self.study.units(case.model_name).items()},
            models=[self._in_full(model, shown, checks) if model.name in used else model for model in self._models],
            data=[describe_data(self.study, case, self._cases, in_full) for case in self._cases],
            sections=shown,
        )

    def _in_full(self, model: ModelSummary, sections: list[Section], checks: list[Outcome]) -> ModelSummary:
        own = self.study.case(model.name, INTERNAL)
        seen = own if own in self._cases else next(case for case in self._cases if case.model_name == model.name)
        sections = [section for section in sections if section.model == model.name]
        model = with_estimates(with_structure(model, seen), self.study, seen, is_gated=bool(sections))
        failed = {each.key for each in checks if each.verdict == Verdict.FAIL}  # its intervals are not to be quoted
        internal = [section for section in sections if section.data == INTERNAL and section.key not in failed]
        tables = [with_resampling(each, internal) if each.name == "parameters" else each for each in model.tables]
        return model.model_copy(update={"tables": tables})

    def _provenance(self, in_full: bool) -> Provenance:
        return Provenance(
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._clock, 2),
            command=shlex.join([Path(sys.orig_argv[0]).name, *sys.orig_argv[1:]]),
            seed=self.suite.settings.seed,
            platform=provenance.machine(),
            versions=provenance.versions() if in_full else {},
            inputs=self.inputs,
            suite_text=self.suite.source.text,
        )


def run_suite(
    path: str | Path, *, threads: int | None = None, track: Tracker = silent, warnings_fail: bool = False
) -> Results:
    run = Run(Path(path), threads, track, warnings_fail=warnings_fail)
    outcomes = [job.outcome(cell) for job in run.jobs for cell in job.cells]
    return run.results(outcomes, [job.section() for job in run.jobs])
