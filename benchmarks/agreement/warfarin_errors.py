"""warfarin-pkpd: both programs' standard errors against those that NONMEM's own .phi implies."""

import numpy as np
from linearised import Linearised
from runs import Run, condition_number, error_gap, runs_folder, standard_errors

MEANS = [2, 3, 7, 8, 9]  # the thetas to which the five etas are added


def main() -> None:
    run = Run(runs_folder(__doc__) / "warfarin-pkpd")
    ours, theirs = run.fit.covariance().matrix, run.covariance
    print(f"errors differ by {error_gap(ours, theirs):.0%}")
    print(f"condition: pkvalid {condition_number(ours):.1e}, NONMEM {condition_number(theirs):.1e}")
    print(f"THETA1 and THETA2: estimates {run.fit.values[:2]}, NONMEM's errors {standard_errors(theirs)[:2]}")
    print(f"{'':8}{'.phi':>10}{'pkvalid':>10}{'NONMEM':>10}")
    columns = Linearised(run).errors_of_means, standard_errors(ours)[MEANS], standard_errors(theirs)[MEANS]
    for label, *row in zip(np.array(run.labels)[MEANS], *columns, strict=True):
        print(f"{label:8}" + "".join(f"{value:10.3f}" for value in row))


if __name__ == "__main__":
    main()
