"""What PsN's bootstrap found: from its raw results, or from its own summary of them."""

import csv
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.model.definition import Model
from pkcore.model.parameters import spans
from pkcore.text import read_text

NEAR = 0.5  # standard errors: how far the fit that PsN began with may be from the model's values


@dataclass(frozen=True, eq=False)
class PsnBootstrap:
    """Arrays run over the model's estimated parameters."""

    path: Path
    percentiles: Floats  # a row each for 2.5%, 50% and 97.5%
    samples: int | None  # that count; unknown in a summary


def psn_results(path: Path) -> Path:
    """The file itself, or the best one in this folder."""
    files = [*sorted(path.glob("raw_results*.csv")), *path.glob("bootstrap_results.csv")] if path.is_dir() else [path]
    if not (found := [each for each in files if each.is_file() and (each == path or "dofv" not in each.name)]):
        raise InputError("There are no results of PsN here. Give its raw_results or bootstrap_results file.", path)
    return found[0]


def read_psn_bootstrap(path: Path, model: Model) -> PsnBootstrap:
    """As in PsN, samples that did not minimise or that ended near a bound are left out."""
    rows = [[cell.strip() for cell in row] for row in csv.reader(read_text(path).splitlines()) if any(row)]
    header = next((row for row in rows if "ofv" in row), None)
    if header is None:
        raise InputError(
            "No column is named ofv. Give PsN's raw_results or bootstrap_results file, as it wrote it.", path
        )
    columns = _columns(header, model, path)
    read = _raw if "minimization_successful" in header else _summarised
    original, deviations, percentiles, samples = read(rows, header, columns)
    own = np.array([each.of(model.estimates) for each in model.estimated])
    if (far := abs(original - own) > np.fmax(NEAR * deviations, 0.02 * abs(own))).any():
        name, theirs, ours = model.estimated[k := far.argmax()].name, original[k], own[k]
        cause = f"This bootstrap began with {name} at {theirs:.4g}, and the model has {ours:.4g}. Give the model's own."
        raise InputError(cause, path)
    return PsnBootstrap(path, percentiles, samples)


def _columns(header: list[str], model: Model, path: Path) -> list[int]:
    """PsN names a column after its comment, so only the order tells them apart, unless the names are the model's."""
    first = header.index("ofv") + 1
    end = next(
        (
            k
            for k, name in enumerate(header)
            if k > first and name.replace(" ", "") == "se" + header[first].replace(" ", "")
        ),
        None,
    )
    labels = [re.sub(r"\W|_", "", name).upper() for name in header[first:end]]
    names = [re.sub(r"\W|_", "", theta.name).upper() for theta in model.thetas]
    order = (
        [names.index(label) for label in labels[: len(names)]]
        if set(names) <= set(labels[: len(names)])
        else range(len(names))
    )
    for with_shared, with_zeros in product((True, False), repeat=2):
        layout: list[tuple[str, tuple[int, ...]]] = [("theta", (k,)) for k in order]
        for kind in "omega", "sigma":
            layout += [
                (kind, (span.start + row, span.start + col))
                for block, span in spans(getattr(model, kind))
                for row in range(len(block.names) * (with_shared or not block.same))
                for col in range(row + 1)
                if with_zeros or (row, col) not in block.zeros
            ]
        if len(layout) == len(labels):
            return [first + layout.index((each.kind, each.index)) for each in model.estimated]
    raise InputError(f"These results have {len(labels)} parameters, which the model has not. Give its own.", path)


def _numbers(row: list[str], columns: list[int]) -> Floats:
    cells = (row[k] if k < len(row) else "" for k in columns)
    return np.array([float(cell) if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell) else np.nan for cell in cells])


def _raw(rows: list[list[str]], header: list[str], columns: list[int]) -> tuple[Floats, Floats, Floats, int | None]:
    flags = [header.index(name) for name in ("model", "minimization_successful", "estimate_near_boundary")]
    table = np.array([_numbers(row, flags + columns) for row in rows]).reshape(-1, len(flags + columns))
    kept = table[
        (table[:, 0] > 0) & (table[:, 1] == 1) & (table[:, 2] != 1) & np.isfinite(table[:, 3:]).all(axis=1), 3:
    ]
    original, unknown = table[table[:, 0] == 0, 3:], np.full(len(columns), np.nan)
    if len(kept) < 2:
        return unknown, unknown, np.array([unknown] * 3), len(kept)
    percentiles = np.quantile(kept, [0.025, 0.5, 0.975], axis=0, method="weibull")
    percentiles[::2] *= 1 if len(kept) >= 39 else np.nan  # PsN's percentiles lie outside fewer
    return original[0] if len(original) else unknown, kept.std(axis=0, ddof=1), percentiles, len(kept)


def _summarised(
    rows: list[list[str]], header: list[str], columns: list[int]
) -> tuple[Floats, Floats, Floats, int | None]:
    def line(section: str, label: str = "") -> Floats:
        after = rows[next((k for k, row in enumerate(rows) if row[0] == section), len(rows)) + 2 :]
        return _numbers(next((row for row in after if row[0] == label), []), columns)

    ends = [line("percentile.confidence.intervals", end) for end in ("2.5%", "97.5%")]
    return line("means") - line("bias"), line("standard.errors"), np.array([ends[0], line("medians"), ends[1]]), None
