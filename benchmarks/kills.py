"""Kills a run at random moments. The earlier report must be whole, and a rerun must give the undisturbed results."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from timing import print_table

PROJECT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "pytest", "--pkvalid", "suite.toml", "--pkvalid-report=report"]
SUITE = """[models.final]
file = "model.ctl"
[[check]]
kind = "bootstrap"
samples = 4000
[[check]]
kind = "jackknife"
[[check]]
kind = "sensitivity"
[[check]]
kind = "npde"
"""


def run(folder: Path, seconds: float | None = None) -> str | None:
    """What it printed, or None if it was killed after so many seconds."""
    with suppress(subprocess.TimeoutExpired):
        ended = subprocess.run(COMMAND, cwd=folder, capture_output=True, text=True, timeout=seconds)
        if ended.returncode not in (0, 1):
            raise SystemExit(ended.stdout + ended.stderr)
        return ended.stdout
    return None


def report(folder: Path) -> dict[Path, bytes]:
    files = (path.relative_to(folder) for path in (folder / "report").rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in files if not name.parts[1].startswith(".")}


def findings(folder: Path) -> tuple[dict, dict]:
    """All of a report but the time that it was made and took."""
    results = json.loads((folder / "report/results.json").read_text("utf-8"))
    del results["provenance"]["started"], results["provenance"]["seconds"]
    return results, {name: content for name, content in report(folder).items() if len(name.parts) > 2}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=20)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
moments, rows = random.Random(arguments.seed), []

with tempfile.TemporaryDirectory() as name:
    folder = shutil.copytree(PROJECT / "data/phenobarbital", Path(name, "study"))
    (folder / "suite.toml").write_text(SUITE)
    began = time.monotonic()
    run(folder)
    whole, expected = time.monotonic() - began, findings(folder)
    while len(rows) < arguments.kills:
        shutil.rmtree(folder / ".pytest_cache")
        earlier, moment = report(folder), moments.uniform(0, whole)
        if run(folder, moment) is not None:
            continue  # it had finished
        left = report(folder)
        is_new = left.keys() == earlier.keys() and all(left[n] != earlier[n] for n in left if len(n.parts) == 2)
        state = "earlier" if left == earlier else "new" if is_new else "BROKEN"
        resumed = "were reused" in run(folder)
        rows.append((moment, state, resumed, findings(folder) == expected))

print_table(["Killed after, s", "Report left", "Resumed", "Same results"], sorted(rows))
good = sum(state != "BROKEN" and same for _, state, _, same in rows)
print(f"\nAn undisturbed run took {whole:.1f} s. {good} of {len(rows)} kills did no harm.")
sys.exit(good < len(rows))
