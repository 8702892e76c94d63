"""The models and data sets of a suite."""

import hashlib
import json
from pathlib import Path

import numpy as np

import pkcore
from validate.progress import Tracker, silent
from validate.study.case import Case
from validate.study.memo import once
from validate.suite.schema import INTERNAL, SuiteSettings
from validate.suite.source import Key, Source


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
        self.settings, self.source, self.threads, self.track = settings, source, threads, track
        self.executor = executor or pkcore.Threads(threads)
        self.refitter = pkcore.Keeping(self.executor, kept) if kept else self.executor

    @once
    def case(self, model: str, data: str, /) -> Case:
        return Case(self, model, data)

    @once
    def stated_model(self, name: str, /) -> pkcore.Model:
        """As its files state it, before any fit."""
        settings = self.settings.models[name]
        model = pkcore.read_model(self._file(settings.file, "models", name, "file"))
        if settings.estimates is None:
            return model
        estimates = pkcore.read_estimates(self._file(settings.estimates, "models", name, "estimates"), model)
        return model.with_estimates(estimates)

    @once
    def dataset(self, model: str, data: str, /) -> pkcore.Dataset:
        """Every data set is read by the model's layout and filters."""
        options = self.settings.data[data].model_dump(exclude={"file"}) if data != INTERNAL else {}
        parts = [pkcore.read_data(self.stated_model(model), file, **options) for file in self.data_files(model, data)]
        return parts[0] if len(parts) == 1 else pkcore.concatenate(parts)

    def data_files(self, model: str, data: str) -> list[Path]:
        if data != INTERNAL:
            return [self._file(file, "data", data, "file") for file in self.settings.data[data].file]
        if file := self.settings.models[model].data:
            return [self._file(file, "models", model, "data")]
        if path := self.stated_model(model).layout.path:
            return [path]
        raise self.source.error(f'Model "{model}" names no data file. Give it one: data = "..."', "models", model)

    def seed(self, *names: str | None) -> list[int]:
        """Follows the suite's seed and these names alone, so that no result depends on what else is run."""
        digest = hashlib.sha256(json.dumps([self.settings.seed, *names]).encode()).digest()
        words: list[int] = np.frombuffer(digest, "<u4").tolist()
        return words

    def _file(self, file: str, *keys: Key) -> Path:
        if not (path := self.source.resolve(file)).is_file():
            raise self.source.error(f'There is no file "{file}". Paths are relative to the suite.', *keys)
        return path
