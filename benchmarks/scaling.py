"""Time and peak memory for ten times the subjects, and how soon an input past each limit is refused.

Each measurement has a process of its own. Its time leaves out the imports, and its memory is the whole process's.
"""

import argparse
import json
import multiprocessing
import resource
import runpy
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import load, print_table

import pkcore
from pkcore.errors import PkError

OVERSIZED = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests/oversized.py"))["OVERSIZED"]
MOST_RATIO, MOST_MEGABYTES, MOST_SECONDS, CAP = 12, 1000, 2, 2_000_000_000
HEAD = '[models.large]\nfile = "model.ctl"\nestimates = "truth.json"\n'
CHECK = '[[check]]\nkind = "{}"\nsimulations = 1000\n'
WORK = "fit", "npde", "vpc", "npde vpc", "npde vpc prediction_error goodness_of_fit"


def write_study(shared: Path, folder: Path, copies: int) -> None:
    """The workload's design that many times over, with observations simulated anew from its fit."""
    shutil.copyfile(shared / "workloads/large/model.ctl", folder / "model.ctl")
    model, data = load(shared, "large")
    model = pkcore.fit(model, data).model
    (folder / "truth.json").write_text(json.dumps(vars(model.estimates), default=lambda array: array.tolist()))
    data = pkcore.concatenate([data] * copies)
    frame = data.frame().assign(ID=data.subject + 1)
    frame.loc[data.observed, "DV"] = pkcore.simulate(model, data, seed=1).dv[:, 0]
    frame[[field.name for field in model.layout.fields]].to_csv(folder / "data.csv", index=False, float_format="%.6g")


def measure(work: str, folder: Path, clock) -> tuple[float, float]:
    from validate.running import run_suite

    began = clock()
    if work == "fit":
        if not pkcore.fit(pkcore.read_model(folder / "model.ctl")).minimization_successful:
            raise SystemExit("The fit was not successful.")
    else:
        (folder / "suite.toml").write_text(HEAD + "".join(map(CHECK.format, work.split())))
        for outcome in run_suite(folder / "suite.toml").checks:
            if outcome.verdict == "error":
                raise SystemExit(outcome.sentence)
    return clock() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def refuse(name: str, folder: Path, clock) -> float:
    work = OVERSIZED[name][0](folder)
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    began = clock()
    try:
        work()
    except PkError:
        return clock() - began
    raise SystemExit(f"{name} was not refused.")


def apart(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def scaling(shared: Path, scratch: Path, clock) -> bool:
    folders, rows = [scratch / "1", scratch / "10"], []
    for folder in folders:
        folder.mkdir()
        apart(write_study, shared, folder, int(folder.name))
    for work in WORK:
        (small, _), (large, megabytes) = (apart(measure, work, folder, clock) for folder in folders)
        rows.append((work.replace(" ", ", "), small, large, large / small, round(megabytes)))
    print_table(["Work", "1,000 subjects (s)", "10,000 (s)", "Ratio", "Peak MB at 10,000"], rows)
    return all(ratio <= MOST_RATIO and megabytes <= MOST_MEGABYTES for *_, ratio, megabytes in rows)


def refusals(scratch: Path, clock) -> bool:
    rows = [(name, apart(refuse, name, scratch, clock)) for name in OVERSIZED]
    print_table(["Past the limit on", "Refused in (s)"], rows)
    return all(seconds < MOST_SECONDS for _, seconds in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, as on a busy machine")
    parser.add_argument("--only", choices=["scaling", "refusals"])
    options = parser.parse_args()
    timer = time.process_time if options.cpu else time.perf_counter
    with tempfile.TemporaryDirectory() as temporary:
        scales = options.only == "refusals" or scaling(options.shared, Path(temporary), timer)
        refuses = options.only == "scaling" or refusals(Path(temporary), timer)
    sys.exit(None if scales and refuses else "A target was missed.")
