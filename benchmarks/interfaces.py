"""Whole processes, as a user starts them, and what the plugin costs a pytest run that does not use it."""

import argparse
import tempfile
from pathlib import Path

from peers import RECORDED_FITS, time_nlmixr2
from timing import DEVELOPER, USER, print_table, process_seconds

from validate.cli import COMMANDS

PROJECT = Path(__file__).resolve().parent.parent
SHORT_GATE = 'check = [{kind = "conditioning"}, {kind = "npde", simulations = 1000}, {kind = "prediction_error"}]'


def timed(program, *arguments, **options) -> float:
    return process_seconds(folder, program, *arguments, **options)


def short_gate():
    (folder / "short.toml").write_text(f"models.final.file = '{workloads}/pheno/model.ctl'\n{SHORT_GATE}")
    theirs = time_nlmixr2(options, "pheno")["fit"] if options.rscript else RECORDED_FITS["pheno"][0]
    for plugins, env in ("none", USER), ("all that are installed", DEVELOPER):
        ours = timed("pytest", "--pkvalid", "short.toml", repeats=9, env=env)
        yield plugins, ours, theirs, "this run" if options.rscript else "recorded", ours / theirs


def gates():
    for suite in sorted(PROJECT.glob("data/*/suite.toml")):
        name, gate = suite.parent.name, ("pytest", "--pkvalid", suite, "-p", "no:cacheprovider")
        alone, reported = (timed(*gate, *more, repeats=1) for more in ([], [f"--pkvalid-report={name}"]))
        yield name, alone, reported, timed("pkvalid", "report", name, repeats=1), timed("pkvalid", "diff", name, name)


def commands():
    for command, *more in ["fit", "--json"], ["predict"], ["simulate", "--replicates=100"], ["init"]:
        times = []
        for name in "pheno", "large":
            once = {"repeats": 1} if command == "init" else {}  # it overwrites nothing
            output = [f"--output={name}.toml"] if once else []
            times.append(timed("pkvalid", command, workloads / name / "model.ctl", *more, *output, **once))
        yield " ".join(["pkvalid", command, *more]), *times


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
parser.add_argument("--rscript", help="an Rscript that has nlmixr2, to time its fit in this run")
options = parser.parse_args()
workloads = options.shared.resolve() / "workloads"
if missing := set(COMMANDS) - {"report", "diff", "fit", "predict", "simulate", "init", "qualify", "schema"}:
    raise SystemExit(f"Not timed: {', '.join(sorted(missing))}.")

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    print_table(
        ["Conditioning, NPDE and MPE: other plugins", "Seconds", "nlmixr2's fit, s", "Timed", "Ratio"], short_gate()
    )
    print_table(["Gate", "Seconds", "With both reports", "pkvalid report", "pkvalid diff"], gates())
    print_table(["Command", "59 subjects, s", "1,000 subjects, s"], commands())
    others = ["python", "-c", "import numpy"], ["pkvalid", "schema", "suite"], ["pkvalid", "qualify"]
    print_table(["Command", "Seconds"], ((" ".join(line), timed(*line)) for line in others))

    (folder / "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    without = USER | {"PYTEST_ADDOPTS": ""}
    pairs = [(timed("pytest", repeats=1), timed("pytest", repeats=1, env=without)) for _ in range(15)]
    loaded, left_out = (min(times) for times in zip(*pairs, strict=True))
    print(f"\nAn unrelated pytest run: {1000 * loaded:.0f} ms with the plugin, {1000 * left_out:.0f} ms without")
