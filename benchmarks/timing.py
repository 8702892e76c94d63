"""What the benchmarks share."""

import platform
import time
from pathlib import Path

import numpy as np

import pkcore
import pkcore.kernel

WORKLOADS = ("pheno", "theoph", "epirubicin", "metabolite", "mm", "large")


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
