"""Prints the tables of docs/calibration.md from what run.py recorded.

python benchmarks/calibration/summary.py [FILE]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

FAILING = ["fail", "error"]
KINDS = ["npde", "prediction_error", "vpc", "conditioning"]
CLASSIC = {
    "classic_npde": "Classic NPDE",
    "classic_npde_strata": "with strata",
    "classic_errors": "Error limits",
    "classic_vpc": "VPC bands",
}


def show(title, table):
    print(f"\n{title}\n")
    for row in [table.index.name, *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples():
        print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row) + " |")


def percentages(marks, runs):
    return 100 * marks.groupby(runs.scenario, sort=False).mean()


def uniformity(p_values):
    """Within a data set the p-values are dependent, so each statistic is tested apart."""
    return pd.DataFrame(
        {
            "Below 0.05, %": 100 * (p_values < 0.05).mean(),
            "Mean": p_values.mean(),
            "Kolmogorov-Smirnov p": p_values.apply(lambda column: stats.kstest(column, "uniform").pvalue),
        }
    ).rename_axis("p-value")


def main():
    runs = pd.read_csv(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("results.csv.gz"))
    failed, true = runs.verdict.isin(FAILING), runs.scenario.str.endswith("none")
    ours = pd.DataFrame({"Fails": failed, "Warns": runs.verdict == "warn"})
    show("Percent of data sets", percentages(ours.join(runs[list(CLASSIC)].rename(columns=CLASSIC)), runs))
    show("Percent failed by each kind", percentages(runs[KINDS].isin(FAILING), runs))
    main_cells = true & ~runs.scenario.str.startswith("sparse")
    print(f"\nTrue models: {failed[main_cells].sum()} of {main_cells.sum()} fail, without the sparse design.")
    for name, cell in failed[true].groupby(runs.scenario, sort=False):
        above = stats.binomtest(int(cell.sum()), len(cell), 0.05, alternative="greater").pvalue
        print(f"{name}: {cell.sum()} of {len(cell)}; p = {above:.2g} that the rate is at most 5%")
    exact = runs[true & runs.scenario.str.contains("external")]
    show(f"At the true parameters, {len(exact)} data sets", uniformity(exact.filter(regex=r"\.p_")))
    print(f"\nAny adjusted p-value below 0.05: {100 * np.mean(exact.p_global < 0.05):.1f}%")


if __name__ == "__main__":
    main()
