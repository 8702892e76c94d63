"""iv2-m3-laplace: NONMEM stopped on a logarithmic spike in the tenth subject's objective."""

from dataclasses import replace

import numpy as np
from runs import Run, runs_folder
from scipy.linalg import eigh

import pkcore

SUBJECT = 9


def main() -> None:
    run = Run(runs_folder(__doc__) / "iv2-m3-laplace")
    estimates, theirs = run.model.estimates, run.phi["OBJ"].to_numpy(float)
    print(f"NONMEM reports {run.expected['ofv']:.2f}, its .phi sums to {theirs.sum():.2f}; pkvalid {run.fit.ofv:.2f}")
    gaps = abs(run.fit.individual_ofv - theirs)
    print(f"the subject differs by {gaps[SUBJECT]:.2f}, the others by at most {np.delete(gaps, SUBJECT).max():.1e}")
    spread = eigh(run.eta_covariances[SUBJECT], estimates.omega, eigvals_only=True)[-1]
    print(f"in NONMEM's .phi its etas' variance is up to {spread:.0f} times omega")
    alone = run.fit.data.take([SUBJECT])
    for move in (-1e-2, -1e-3, -1e-4, 0, 1e-4, 1e-3, 1e-2):
        moved = replace(estimates, theta=estimates.theta + move * np.eye(len(estimates.theta))[1])
        print(f"THETA2 {move:+.0e}: {pkcore.evaluate(run.model.with_estimates(moved), alone, threads=1).ofv:.2f}")


if __name__ == "__main__":
    main()
