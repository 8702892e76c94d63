"""Each reference fit on two threads, from its control stream's initial values, beside the time in NONMEM's listing."""

import argparse
import json
from pathlib import Path

import numpy as np
from timing import print_table, seconds

import pkcore

LEAST_LOGGED, QUICK = 1, 100  # NONMEM's seconds: to be compared at all, and to be repeated


def row(folder: Path, expected: dict) -> tuple:
    model, theirs = pkcore.read_model(folder / expected["control"]), expected["estimation_seconds"]
    data = pkcore.read_data(model)
    ours, fit = seconds(lambda: pkcore.fit(model, data, threads=2), 3 if theirs < QUICK else 1)
    return folder.name, fit.status, f"{fit.ofv - expected['ofv']:+.3f}", ours, f"{theirs:g}", round(theirs / ours)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds nonmem-runs/")
paths = sorted(parser.parse_args().shared.glob("nonmem-runs/*/expected.json"))
runs = {path.parent: json.loads(path.read_bytes()) for path in paths}
rows = [row(*run) for run in runs.items() if (run[1]["estimation_seconds"] or 0) >= LEAST_LOGGED]
print_table(["Run", "Status", "Objective, less NONMEM's", "pkcore, s", "NONMEM on other hardware, s", "Speed-up"], rows)
print(f"\nMedian speed-up: {np.median([row[-1] for row in rows]):.0f}")
