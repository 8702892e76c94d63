"""The files that a NONMEM run leaves: its .ext, listing, .phi and tables."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pkcore.errors import InputError
from pkcore.formats.output.ext import FINAL_ROW, Ext
from pkcore.formats.output.listing import Listing
from pkcore.model.definition import Model
from pkcore.text import read_text

SUFFIXES = (".ext", ".lst", ".res", ".out")

type Output = Ext | Listing


def read_output(path: Path, model: Model | None = None) -> Output:
    """The last estimation step of the model's problem. The kind of file is told from its content."""
    text = read_text(path, stray_nuls=True)
    if re.search(r"^ *(#METH:|#OBJV:|#TERM:|PROBLEM NO\.:)|FINAL PARAMETER ESTIMATE", text, re.M):
        return Listing(path, text, model)
    if re.search(rf'^[ \t"]*(ITERATION\W+(THETA|SIGMA|OMEGA)|{FINAL_ROW}\b)', text, re.M):
        return Ext(path, text, model)
    raise InputError("There are no final estimates here. Give a NONMEM .ext or .lst file, or JSON.", path)


def outputs_of(stream: Path) -> Iterator[Path]:
    """Beside a control stream, in bbr's folder of its name, or in the last that PsN named after it. The best first."""
    places = [folder / (stream.stem + end) for end in SUFFIXES for folder in (stream.parent, stream.with_suffix(""))]
    runs = [run for name in (stream.name, stream.stem) for run in stream.parent.glob(f"{glob.escape(name)}.dir[0-9]*")]
    for run in sorted(runs, key=lambda run: (len(run.suffix), run.suffix))[-1:]:
        places += [run / "NM_run1" / f"psn{end}" for end in SUFFIXES]
    return filter(Path.is_file, places)


def outputs_beside(path: Path, model: Model | None) -> list[Output]:
    """This file, and each .ext and listing of the same name that tells how the model's run ended."""
    outputs = []
    for each in dict.fromkeys([path, *map(path.with_suffix, SUFFIXES)]):
        with suppress(InputError):  # absent, cut short, or another program's, as a cluster's log in .out is
            if (output := read_output(each, model)).objective or output.failure:
                outputs.append(output)
    return outputs


def failure_of(output: Output, model: Model | None) -> str | None:
    """Why the search did not succeed. An old .ext does not say, and a listing says it best, so all are asked."""
    others = [other for other in outputs_beside(output.path, model) if _may_be_one_run(output, other)]
    others.sort(key=lambda other: isinstance(other, Ext))
    return next((each.failure for each in others if each.failure), None)


def _may_be_one_run(first: Output, second: Output) -> bool:
    one, other = first.objective, second.objective
    return not (one and other) or not abs(one.values - other.values) > 1.001 * (one.rounding + other.rounding)
