"""tmdd-advan13: both R matrices against second differences of the objective, where they differ most."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from linearised import Linearised
from runs import Run, condition_number, error_gap, runs_folder, symmetric
from scipy.linalg import eigh

import pkcore
from pkcore.arrays import Floats

STEP = 0.1  # of a direction along which pkvalid's R is 1


def second_difference(objective: Callable[[Floats], float], omega: Floats, direction: Floats) -> float:
    move = STEP * symmetric(direction)
    return (objective(omega + move) - 2 * objective(omega) + objective(omega - move)) / STEP**2


def main() -> None:
    run = Run(runs_folder(__doc__) / "tmdd-advan13")
    estimates, covariance = run.model.estimates, run.fit.covariance("R").matrix
    print(f"errors differ by {error_gap(covariance, run.covariance):.1%}")
    print(f"condition: pkvalid {condition_number(covariance):.0f}, NONMEM {condition_number(run.covariance):.0f}")
    print(f"a Newton step from NONMEM's estimates gains {run.fit.remaining_gain:.3f}")

    ours, theirs = 2 * np.linalg.inv(covariance), 2 * np.linalg.inv(run.covariance)
    in_omega = np.array([parameter.kind == "omega" for parameter in run.model.estimated])
    block = np.ix_(in_omega, in_omega)
    gaps = abs(theirs - ours) / np.sqrt(np.outer(ours.diagonal(), ours.diagonal()))
    print(f"R at a unit diagonal differs by {gaps[block].max():.3f} in omega, {gaps[~in_omega].max():.3f} elsewhere")

    def objective(omega: Floats) -> float:
        return pkcore.evaluate(run.model.with_estimates(replace(estimates, omega=omega)), threads=1).ofv

    ratios, directions = eigh(theirs[block], ours[block])
    for k in (0, 1, -2, -1):
        measured, implied = (
            second_difference(function, estimates.omega, directions[:, k])
            for function in (objective, Linearised(run).objective)
        )
        print(f"pkvalid's R 1, NONMEM's R {ratios[k]:.3f}, the objective {measured:.3f}, NONMEM's .phi {implied:.3f}")


if __name__ == "__main__":
    main()
