"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import pkcore
import pkcore.kernel

WORKLOADS = ("pheno", "theoph", "epirubicin", "metabolite", "mm", "large")
# As after `pip install`: modules are compiled once, and pytest has none of the plugins that our own tests need.
DEVELOPER = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
USER = DEVELOPER | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p pkvalid"}


def load(shared: Path, name: str) -> tuple[pkcore.Model, pkcore.Dataset]:
    model = pkcore.read_model(shared / "workloads" / name / "model.ctl")
    return model, pkcore.read_data(model)


def seconds(work, repeats=5, clock=time.perf_counter):
    """The median time, and the last result."""
    times = []
    for _ in range(repeats):
        began = clock()
        result = work()
        times.append(clock() - began)
    return float(np.median(times)), result


def process_seconds(folder: Path, program: str, *arguments, repeats=3, env=USER) -> float:
    def run() -> None:
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
        if done.returncode not in (0, 1) or b"Traceback" in done.stderr:  # 1: a gate that ran, and failed a model
            raise SystemExit(f"{command} ended with status {done.returncode}\n{done.stderr.decode()}")

    return seconds(run, repeats)[0]


def fit_with_covariance(model, data, threads):
    fit = pkcore.fit(model, data, threads=threads)
    fit.covariance()
    return fit


def bootstrap_weights(subjects: int, samples: int):
    return np.random.default_rng(1).multinomial(subjects, np.ones(subjects) / subjects, samples)


def print_table(header, rows):
    print(f"\n{platform.machine()}, {pkcore.kernel.instruction_set}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
