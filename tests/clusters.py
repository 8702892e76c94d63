"""A real Dask scheduler and worker processes on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Processes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "scheduler.json"

    def scheduler(self):
        return self._start("dask_scheduler", "--port", "0", "--scheduler-file", self.file)

    def worker(self, **environment):
        return self._start("dask_worker", "--scheduler-file", self.file, "--no-nanny", "--nthreads", "1", **environment)

    @property
    def address(self):
        wait_until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        return json.loads(self.file.read_text())["address"]

    def _start(self, program, *arguments, **environment):
        own = {"DASK_TEMPORARY_DIRECTORY": str(self.folder), "PYTHONPATH": str(Path(__file__).parent)}
        process = subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{program}", *LOCAL, *arguments],
            env=os.environ | own | environment,
            stderr=self.enter_context((self.folder / "log").open("ab")),
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process


class Tally:
    """Work that tells which process did it, and how often that process has received the work."""

    arrivals = 0

    def __reduce__(self):
        return _arrive, ()

    def __call__(self, _):
        time.sleep(0.02)
        return os.getpid(), Tally.arrivals


def _arrive():
    Tally.arrivals += 1
    return Tally()
