"""Whole processes, as a user starts them, and what the plugin costs a pytest run that does not use it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import print_table, seconds

PROJECT, BIN = Path(__file__).resolve().parent.parent, Path(sys.executable).parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
workloads = parser.parse_args().shared.resolve() / "workloads"

with tempfile.TemporaryDirectory() as folder:

    def timed(program: str, *arguments: object, repeats: int = 3) -> float:
        def run() -> None:
            status = subprocess.run([BIN / program, *map(str, arguments)], cwd=folder, capture_output=True).returncode
            if status not in (0, 1):  # 1: a gate that ran, and failed a model
                raise SystemExit(f"{program} {arguments} ended with status {status}")

        return seconds(run, repeats)[0]

    rows = [("python -c 'import numpy'", timed("python", "-c", "import numpy"))]
    for name in ("pheno", "large"):
        model = workloads / name / "model.ctl"
        rows.append((f"pkvalid fit, {name}", timed("pkvalid", "fit", model, "--json")))
        rows.append((f"pkvalid predict, {name}", timed("pkvalid", "predict", model)))
        rows.append(
            (f"pkvalid simulate --replicates 100, {name}", timed("pkvalid", "simulate", model, "--replicates", 100))
        )
    for suite in sorted(PROJECT.glob("data/*/suite.toml")):
        gate = ("--pkvalid", suite, "-p", "no:cacheprovider")
        rows.append((f"gate, {suite.parent.name}", timed("pytest", *gate, repeats=1)))
        rows.append(
            (f"gate and reports, {suite.parent.name}", timed("pytest", *gate, "--pkvalid-report=report", repeats=1))
        )
    print_table(["Process", "Seconds"], rows)

    Path(folder, "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    pairs = [(timed("pytest", repeats=1), timed("pytest", "-p", "no:pkvalid", repeats=1)) for _ in range(15)]
    loaded, left_out = (min(times) for times in zip(*pairs, strict=True))
    print(f"\nAn unrelated pytest run: {1000 * loaded:.0f} ms with the plugin, {1000 * left_out:.0f} ms without")
