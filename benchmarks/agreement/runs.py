"""A folder that holds one NONMEM run: its control stream, data, output files and expected.json."""

import argparse
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pkcore
from pkcore.arrays import Floats

FIELD = re.compile(r"[^\s,(]+(?:\([^)]*\))?")  # blanks or commas part fields, but OMEGA(2,1) is one


@dataclass(frozen=True)
class Run:
    folder: Path

    @cached_property
    def expected(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "expected.json").read_text()))

    @cached_property
    def model(self) -> pkcore.Model:
        """At NONMEM's final estimates."""
        model = pkcore.read_model(self.folder / self.expected["control"])
        return model.with_estimates(pkcore.read_estimates(self.folder / "expected.json", model))

    @cached_property
    def fit(self) -> pkcore.Fit:
        return pkcore.evaluate(self.model, threads=1)

    def table(self, name: str) -> pd.DataFrame:
        """The last table in one of NONMEM's output files."""
        header, *rows = map(FIELD.findall, (self.folder / name).read_text().split("TABLE NO.")[-1].splitlines()[1:])
        rows = [row for row in rows if row != header]  # a long table repeats it
        table: pd.DataFrame = pd.DataFrame(rows, columns=header).loc[:, ~pd.Index(header).duplicated()]
        return (table.set_index("NAME") if "NAME" in header else table).astype(float)

    @cached_property
    def listing(self) -> str:
        return (self.folder / "model.lst").read_text()

    @cached_property
    def phi(self) -> pd.DataFrame:
        return self.table("model.phi")

    @property
    def etas(self) -> Floats:
        return self.phi.filter(regex=r"^ETA\(").to_numpy(float)

    @property
    def eta_covariances(self) -> Floats:
        """Subjects x etas x etas."""
        return symmetric(self.phi.filter(regex=r"^ETC\(").to_numpy(float))

    @property
    def labels(self) -> list[str]:
        """NONMEM's names for the estimated parameters."""
        return [
            f"THETA{p.index[0] + 1}" if p.kind == "theta" else f"{p.kind.upper()}({p.index[0] + 1},{p.index[1] + 1})"
            for p in self.model.estimated
        ]

    @cached_property
    def covariance(self) -> Floats:
        """NONMEM's, in the order of model.estimated."""
        return self.table("model.cov").loc[self.labels, self.labels].to_numpy(float)


def runs_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("runs", type=Path, help="the folder with one subfolder for each NONMEM run")
    return Path(parser.parse_args().runs)


def symmetric(lower: Floats) -> Floats:
    """Matrices from their lower triangles, given row by row."""
    size = int(np.sqrt(2 * lower.shape[-1]))
    matrices, (rows, columns) = np.empty((*lower.shape[:-1], size, size)), np.tril_indices(size)
    matrices[..., rows, columns] = matrices[..., columns, rows] = lower
    return matrices


def standard_errors(covariance: Floats) -> Floats:
    return np.sqrt(covariance.diagonal())


def correlation(covariance: Floats) -> Floats:
    errors = standard_errors(covariance)
    return covariance / np.outer(errors, errors)


def condition_number(covariance: Floats) -> float:
    return float(np.linalg.cond(correlation(covariance)))


def error_gap(covariance: Floats, reference: Floats) -> float:
    """The median relative difference between the standard errors."""
    return float(np.median(abs(standard_errors(covariance) / standard_errors(reference) - 1)))
