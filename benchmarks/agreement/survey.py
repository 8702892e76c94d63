"""The largest differences from each NONMEM run, at NONMEM's estimates."""

import differences
import numpy as np
import pandas as pd
from runs import Run, runs_folder


def measure(run: Run) -> dict[str, float]:
    if run.expected["kind"] == "prediction":
        return {"CP": float(differences.concentrations(run).max())}
    errors = differences.standard_errors(run)
    found = {
        "objective": np.array([abs(run.fit.ofv - run.expected["ofv"])]),
        "by subject": differences.objectives(run),
        "etas": differences.etas(run),
        **{name: differences.column(run, name) for name in differences.COLUMNS},
        "eta shrinkage": differences.eta_shrinkage(run),
        "eps shrinkage": differences.eps_shrinkage(run),
        "SE": errors,
    }
    largest = {name: float(gaps.max()) for name, gaps in found.items() if gaps.size}
    return largest | ({"median SE": float(np.median(errors))} if errors.size else {})


def main() -> None:
    runs = [Run(path.parent) for path in sorted(runs_folder(__doc__).glob("*/expected.json"))]
    rows = {run.folder.name: measure(run) for run in runs}
    table = pd.DataFrame(rows).T
    print(table.to_string(float_format="{:.2g}".format, na_rep=""))
    print(table.count().rename("runs").to_frame().T.to_string())


if __name__ == "__main__":
    main()
