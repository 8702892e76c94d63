"""Write a commented suite for a model, or copy an example study."""

import os
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
lazy import subprocess

from pkcore.errors import InputError
from validate.cli.inputs import add_problem
from validate.shipped import studies
lazy from validate.description.runs import streams_in
lazy from validate.drafting import draft_suite
lazy from validate.drafting.suite import EXPECTED

_MODELS = "a control stream or a native model; several runs, or their folder, give a run record and check the last"


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("models", nargs="*", default=[], type=Path, metavar="MODEL", help=_MODELS)
    source.add_argument("--example", choices=list(studies()), help="copy this study into a folder of its name")
    add_problem(parser)
    parser.add_argument("--data", type=Path, metavar="FILE", help="use this data file, not the one the model names")
    parser.add_argument("--estimates", type=Path, metavar="FILE", help="default: NONMEM's output beside the model")
    parser.add_argument("--output", type=Path, metavar="PATH", help="default: suite.toml, or the example's name")
    parser.add_argument("--quick", action="store_true", help="few simulations and refits, for a first look")


def run(arguments: Namespace) -> int:
    target: Path = arguments.output or Path(arguments.example or "suite.toml")
    if target.exists():
        raise InputError("This exists already, and is left as it is. Choose another path with --output.", target)
    try:
        suite = _copy(arguments, target) if arguments.example else _draft(arguments, target)
    except OSError as error:
        raise InputError(f"This cannot be written ({error.strerror}). Choose another path.", target) from None
    command = ["pytest", "--pkvalid", str(suite), "--pkvalid-report=report"]
    typed = subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)
    times = [line[2:] for line in suite.read_text("utf-8").splitlines() if line.startswith(f"# {EXPECTED}")]
    print(" ".join([f"Wrote {suite}.", *times, f"Read it, then run:\n  {typed}"]))
    return 0


def _copy(arguments: Namespace, folder: Path) -> Path:
    if arguments.data or arguments.estimates or arguments.problem or arguments.quick:
        raise InputError("--data, --estimates, --problem and --quick go with a model, and not with --example.")
    study = studies()[arguments.example]
    shutil.copytree(study, folder, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    return folder / "suite.toml"


def _draft(arguments: Namespace, suite: Path) -> Path:
    if suite.suffix.lower() != ".toml":
        raise InputError("A suite's name ends in .toml. Choose another with --output.", suite)
    models = [stream for each in arguments.models for stream in streams_in(each)]
    options = arguments.data, arguments.estimates, arguments.quick, arguments.problem
    text = draft_suite(suite, models[-1], *options, runs=arguments.models if len(models) > 1 else ())
    suite.parent.mkdir(parents=True, exist_ok=True)
    with suite.open("x", encoding="utf-8") as stream:
        stream.write(text)
    return suite
