"""The headline work, as ratios to an earlier commit that is built and timed in the same run, on the same libraries."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import USER, WORKLOADS, print_table, process_seconds

PROJECT = Path(__file__).resolve().parent.parent
# Each call uses only documented names, so that it runs on either side.
TIMER = """
import sys, time, numpy, pkcore
model = pkcore.read_model(sys.argv[1])
data = pkcore.read_data(model)
{before}
times, end = [], time.perf_counter() + 1
while len(times) < 2 or time.perf_counter() < end:
    began = time.perf_counter()
    {work}
    times.append(time.perf_counter() - began)
print(min(times))
"""
WEIGHTS = "weights = numpy.random.default_rng(1).multinomial(n := data.n_subjects, numpy.ones(n) / n, {})"
SLOW_RUNS = "gentamicin-neonates", "tmdd-advan13"
FITTED = "fit = pkcore.fit(model, data)"


def environment(tree: Path) -> dict[str, str]:
    return USER | {"PYTHONPATH": str(tree)}


def call(model: Path, work: str, before: str = ""):
    command = [sys.executable, "-c", TIMER.format(before=before, work=work), model]
    return lambda tree: float(subprocess.check_output(command, cwd=tree, env=environment(tree)))


def process(*command):
    return lambda tree: process_seconds(tree, *command, repeats=1, env=environment(tree))


def timers(shared: Path):
    models = {name: shared / "workloads" / name / "model.ctl" for name in WORKLOADS}
    for name, model in models.items():
        yield f"Fit and covariance: {name}", call(model, "pkcore.fit(model, data).covariance()")
    for name in "epirubicin", "metabolite", "mm":
        yield f"1000 replicates: {name}", call(models[name], "pkcore.simulate(model, data, 1000)")
    models |= {name: next((shared / "nonmem-runs" / name).glob("model.[cm][to][ld]")) for name in SLOW_RUNS}
    for name, count in ("epirubicin", 100), ("mm", 8), *((name, 2) for name in SLOW_RUNS):
        yield f"{count} refits: {name}", call(models[name], "fit.refit(weights)", f"{FITTED}; {WEIGHTS.format(count)}")
    yield "pkvalid fit: pheno", process("pkvalid", "fit", models["pheno"])
    for name in "phenobarbital", "epirubicin":
        yield f"Gate: {name}", process("pytest", "--pkvalid", f"data/{name}/suite.toml", "-p", "no:cacheprovider")


def build(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", PROJECT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, capture_output=True, check=True)
    return folder


def rows(earlier: Path):
    for name, timer in timers(options.shared.resolve()):
        if options.only in name:
            pairs = [(timer(earlier), timer(PROJECT)) for _ in range(options.rounds)]
            before, now = map(min, zip(*pairs, strict=True))
            yield name, before, now, now / before


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/ and nonmem-runs/")
parser.add_argument("earlier", help="a commit, or a folder in which one is built")
parser.add_argument("--only", default="", help="time the rows whose name holds this")
parser.add_argument("--rounds", type=int, default=2)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    tree = Path(options.earlier).resolve() if Path(options.earlier).is_dir() else build(options.earlier, Path(scratch))
    print_table(["Work", "Earlier, s", "Now, s", "Ratio"], rows(tree))
