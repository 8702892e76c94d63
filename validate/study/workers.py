"""Where long work runs, and who is told of its progress. No result depends on either."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import pkcore
from validate.progress import Tracker, Update


@dataclass(frozen=True, eq=False)
class Workers:
    threads: int | None
    executor: pkcore.Executor  # of simulations, fits and samples
    refitter: pkcore.Executor  # of refits, which it may keep for a later run
    tracker: Tracker
    subject: str = ""  # of the work, for its progress bar

    def on(self, subject: str) -> Self:
        return replace(self, subject=subject)

    def track(self, work: str) -> AbstractContextManager[Update | None]:
        return self.tracker(f"{work}: {self.subject}")

    def fit(self, model: pkcore.Model, data: pkcore.Dataset, progress: Update | None = None) -> pkcore.Fit:
        """On a cluster, it takes one of the workers."""
        if isinstance(self.executor, pkcore.Threads):
            return pkcore.fit(model, data, threads=self.threads, progress=progress)
        return self.executor.map(partial(_fit, data, self.threads), [model], 1)[0]


def _fit(data: pkcore.Dataset, threads: int | None, models: Sequence[pkcore.Model]) -> pkcore.Fit:
    return pkcore.fit(models[0], data, threads=threads)
