"""theo-pred-laplace: R and S from a Laplace objective that shares no code with pkcore.

Its derivatives in the etas are exact to rounding, so differences of it in the parameters carry no noise.
"""

import re
from itertools import combinations_with_replacement

import numpy as np
from runs import Run, condition_number, error_gap, runs_folder, symmetric

from pkcore.arrays import Floats

DOSE = 320
STEP = 1e-3  # relative


class Theophylline:
    def __init__(self, run: Run) -> None:
        rows = [line.split() for line in (run.folder / "THEO").read_text().splitlines()]
        self.time, self.dv = np.array([row[2:4] for row in rows], float).reshape(12, 11, 2).transpose(2, 0, 1)
        self.start = run.etas

    def joint(self, values: Floats, precision: Floats, etas: Floats) -> tuple[Floats, Floats]:
        """Each subject's -2 log density of data and etas, and its gradient in the etas."""
        (ka, volume, k), time = (values[:3] * np.exp(etas)).T[..., None], self.time
        size, slow, fast = DOSE / volume * ka / (ka - k), np.exp(-k * time), np.exp(-ka * time)
        f = size * (slow - fast)
        slopes = [size * ka * time * fast - f * k / (ka - k), -f, f * k / (ka - k) - size * k * time * slow]
        variance, residual = values[9] * f**2 + values[10], self.dv - f
        by_f = 2 * (values[9] * f * (1 - residual**2 / variance) - residual) / variance
        value = (np.log(variance) + residual**2 / variance).sum(axis=1) + (etas @ precision * etas).sum(axis=1)
        return value, (by_f * np.array(slopes)).sum(axis=2).T + 2 * etas @ precision

    def objectives(self, values: Floats) -> Floats:
        omega, etas = symmetric(values[3:9]), self.start
        precision = np.linalg.inv(omega).astype(float)
        for _ in range(7):  # Newton's method, with the Hessian from complex steps
            value, gradient = self.joint(values, precision, etas)
            hessian = np.stack([self.joint(values, precision, etas + 1e-30j * e)[1].imag for e in np.eye(3)], 1) * 1e30
            etas = etas - np.linalg.solve(hessian, gradient[..., None])[..., 0]
        return np.asarray(value + np.linalg.slogdet(omega @ hessian / 2)[1])

    def matrices(self, values: Floats) -> tuple[Floats, Floats]:
        """R and S, by central differences."""
        steps = STEP * abs(values)
        moves, r = np.diag(steps), np.empty((len(values), len(values)))
        for i, j in combinations_with_replacement(range(len(values)), 2):
            corners = [a * b * self.objectives(values + a * moves[i] + b * moves[j]) for a in (1, -1) for b in (1, -1)]
            r[i, j] = r[j, i] = np.sum(corners) / (4 * steps[i] * steps[j])
        scores = np.array([self.objectives(values + m) - self.objectives(values - m) for m in moves]).T / (2 * steps)
        return r, scores.T @ scores


def printed_diagonal(run: Run, name: str) -> Floats:
    """The listing holds R / 2 and S / 4, with omega column by column."""
    numbers = re.findall(r"-?\d\.\d\dE[-+]\d\d", run.listing.split(f" {name} MATRIX    ")[1])[:66]
    diagonal = symmetric(np.array(numbers, float)).diagonal()[[0, 1, 2, 3, 4, 6, 5, 7, 8, 9, 10]]
    return diagonal * {"R": 2, "S": 4}[name]


def main() -> None:
    run = Run(runs_folder(__doc__) / "theo-pred-laplace")
    fit, independent = run.fit, Theophylline(run)
    ofv = independent.objectives(fit.values).sum()
    print(f"objective: independent {ofv:.6f}, pkvalid {fit.ofv:.6f}, NONMEM {run.expected['ofv']:.6f}")
    r, s = independent.matrices(fit.values)
    print(f"S, diagonal: NONMEM is within {abs(printed_diagonal(run, 'S') / s.diagonal() - 1).max():.1%}")
    print(f"{'R / 2':12}{'independent':>12}{'pkvalid':>12}{'NONMEM':>12}")
    diagonals = r.diagonal(), 2 * np.linalg.inv(fit.covariance("R").matrix).diagonal(), printed_diagonal(run, "R")
    for label, *row in zip(run.labels, *diagonals, strict=True):
        print(f"{label:12}" + "".join(f"{value / 2:12.5g}" for value in row))
    sandwich = np.linalg.inv(r) @ s @ np.linalg.inv(r)
    for name, matrix in {"independent": sandwich, "pkvalid": fit.covariance().matrix, "NONMEM": run.covariance}.items():
        print(f"{name}: errors off by {error_gap(matrix, sandwich):.2%}, condition {condition_number(matrix):.0f}")


if __name__ == "__main__":
    main()
