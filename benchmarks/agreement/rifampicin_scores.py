"""rifampicin-transit: NONMEM's S is pkvalid's plus the outer product of one spurious gradient."""

import re

import numpy as np
from runs import Run, correlation, runs_folder, standard_errors
from scipy.linalg import eigh

from pkcore.arrays import Floats

LEAST_SIZE = 0.1  # the figures show steps in proportion to each search coordinate, down to this size


def last_printed(run: Run, title: str) -> Floats:
    numbers = re.findall(rf" {title}:((?:\s+-?\d\.\d+E[-+]\d\d)+)", run.listing)[-1]
    return np.array(numbers.split(), float)


def steps(run: Run) -> Floats:
    """NONMEM's difference step in each theta, up to a common factor. Every theta here has a lower bound."""
    slopes = [1 / (1 / (theta.value - theta.lower) + 1 / (theta.upper - theta.value)) for theta in run.model.thetas]
    return np.asarray(slopes * abs(last_printed(run, "PARAMETER")[: len(slopes)]).clip(LEAST_SIZE))


def main() -> None:
    run = Run(runs_folder(__doc__) / "rifampicin-transit")
    ours, theirs = run.fit.covariance("S"), run.covariance
    print(f"condition: pkvalid {ours.condition_number:.0f}, NONMEM {run.expected['condition_number']:.3g}")
    print(f"NONMEM's last gradient reaches {abs(last_printed(run, 'GRADIENT')).max():.0f}")
    ratios = eigh(theirs, ours.matrix, eigvals_only=True)
    print(f"NONMEM's variance over pkvalid's: {ratios[0]:.0e} in one direction, then {ratios[1]:.2f}-{ratios[-1]:.2f}")

    # A huge gradient in S leaves no variance along it.
    spurious = np.linalg.eigh(correlation(theirs))[1][:, 0] / standard_errors(theirs)
    jumps = abs(spurious[: len(run.model.thetas)] * steps(run))
    print("that gradient times each theta's step:", np.round(jumps / jumps.max(), 3))

    along = ours.matrix @ spurious
    spoilt = ours.matrix - np.outer(along, along) / (spurious @ along)
    for name, matrix in {"pkvalid's S": ours.matrix, "with that gradient added": spoilt}.items():
        gap = abs(standard_errors(matrix) / standard_errors(theirs) - 1).max()
        print(f"{name}: errors differ from NONMEM's by at most {gap:.1%}")


if __name__ == "__main__":
    main()
