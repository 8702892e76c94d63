"""The models and data sets of a suite."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pkcore
from pkcore.formats.estimates import GivenEstimates, read_given
from pkcore.formats.output.psn import psn_results
from pkcore.model.layout import Layout
from pkcore.spelling import choices
from pkcore.toml_lines import Key
from validate.progress import Tracker, silent
from validate.study.case import Case
from validate.study.fits import Fits
from validate.study.memo import remembered
from validate.study.observations import Observations
from validate.study.restoring import with_censored
from validate.study.scales import Scale, Scales
from validate.study.seeds import Seeds
from validate.study.simulations import Simulations
from validate.study.workers import Workers
from validate.suite.schema import INTERNAL, SuiteSettings
from validate.suite.source import Source


class Study:
    def __init__(
        self,
        settings: SuiteSettings,
        source: Source,
        threads: int | None = None,
        track: Tracker = silent,
        executor: pkcore.Executor | None = None,
        kept: Path | None = None,
    ) -> None:
        """Simulations and refits go to `executor`, and finished refits are kept in the folder `kept`."""
        self.settings, self.source = settings, source
        executor = executor or pkcore.Threads(threads)
        self.workers = Workers(threads, executor, pkcore.Keeping(executor, kept) if kept else executor, track)

    @remembered
    def case(self, model: str, data: str, /) -> Case:
        suite, settings, stated = self.settings, self.settings.models[model], self.stated_model(model)
        seeds, workers = Seeds(suite.seed, model, data), self.workers.on(f"{model}, {data} data")
        read = partial(self.dataset, model, data)
        observations = Observations(
            stated, read, suite.analytes, suite.strata, suite.labels, settings.log_scale, self.source, workers.threads
        )
        is_given = bool(settings.estimates) or not stated.estimation or stated.estimation.evaluate_only
        internal = None if data == INTERNAL else self.case(model, INTERNAL).fits
        fits = Fits(
            model,
            stated,
            self.given(model),
            is_given,
            Scales.of(stated, self.scales(model)),
            observations,
            internal,
            workers,
        )
        simulations = Simulations(observations, fits, seeds, workers)
        parts = observations, fits, simulations, seeds, workers
        return Case(model, data, settings, self.source, self.units(model), *parts, self.case, self._with_censored)

    @remembered
    def _with_censored(self, case: Case, /) -> Case:
        observations = with_censored(case.observations, partial(self._parts, case.model_name, case.data_name))
        if observations is case.observations:
            return case
        return replace(
            case, observations=observations, simulations=replace(case.simulations, observations=observations)
        )

    @remembered
    def stated_model(self, name: str, /) -> pkcore.Model:
        """As its files state it, before any fit."""
        model, given = self._model(name), self.given(name)
        model = model.with_method(self.settings.models[name].method, self.settings.seed)
        return model.with_estimates(given.values) if given else model

    @remembered
    def given(self, name: str, /) -> GivenEstimates | None:
        file = self.settings.models[name].estimates
        return None if file is None else read_given(self.file(file, "models", name, "estimates"), self._model(name))

    @remembered
    def _model(self, name: str, /) -> pkcore.Model:
        settings = self.settings.models[name]
        return pkcore.read_model(self.file(settings.file, "models", name, "file"), problem=settings.problem)

    def dataset(self, model: str, data: str, /) -> pkcore.Dataset:
        """Every data set is read by the model's layout and filters."""
        parts = self._parts(model, data, self.stated_model(model).layout)
        return parts[0] if len(parts) == 1 else pkcore.concatenate(parts)

    @remembered
    def _parts(self, model: str, data: str, layout: Layout, /) -> list[pkcore.Dataset]:
        options = self.settings.data[data].model_dump(exclude={"file"}) if data != INTERNAL else {}
        reader = replace(self.stated_model(model), layout=layout)
        return [pkcore.read_data(reader, file, **options) for file in self.data_files(model, data)]

    def data_files(self, model: str, data: str) -> list[Path]:
        if data != INTERNAL:
            return [self.file(file, "data", data, "file") for file in self.settings.data[data].file]
        if file := self.settings.models[model].data:
            return [self.file(file, "models", model, "data")]
        if path := self.stated_model(model).layout.path:
            return [path]
        raise self.source.error(f'Model "{model}" names no data file. Give it one: data = "..."', "models", model)

    def scales(self, model: str) -> dict[str, Scale]:
        """Those that the suite states for thetas."""
        stated, declared = self.stated_model(model), self.settings.models[model].parameters
        thetas = [theta.name for theta in stated.thetas]
        for name, settings in declared.items():
            known = thetas if settings.scale else [*thetas, *(each.name for each in stated.estimated)]
            if name not in known:
                what = "theta" if settings.scale else "parameter"
                cause = f'Model "{model}" has no {what} "{name}". {choices(name, dict.fromkeys(known))}'
                raise self.source.error(cause, "models", model, "parameters", name)
        return {name: settings.scale for name, settings in declared.items() if settings.scale}

    def psn_bootstrap(self, model: str) -> Path | None:
        file = self.settings.models[model].psn_bootstrap
        return psn_results(self.source.resolve(file)) if file else None

    def units(self, model: str) -> dict[str, str]:
        """Those that the suite states, or else the model."""
        taken = {name.casefold() for name in self.settings.units}
        own = self.stated_model(model).units
        return {name: unit for name, unit in own.items() if name.casefold() not in taken} | self.settings.units

    def file(self, file: str, *keys: Key) -> Path:
        if not (path := self.source.resolve(file)).is_file():
            raise self.source.error(f'There is no file "{file}". Paths are relative to the suite.', *keys)
        return path
