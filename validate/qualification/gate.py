"""Known answers for the statistics, the verdicts and the report."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from validate.qualification.answers import Answer, Trial, absolute, relative
from validate.qualification.engine import SUBJECTS, linear_study
from validate.report import write_report
from validate.results.record import Results, Verdict
from validate.results.storage import read_results
from validate.running import run_suite
from validate.statistics import classic


def _run(folder: Path, check: str) -> Results:
    (suite := folder / "suite.toml").write_text(f'[models.linear]\nfile = "model.ctl"\n[[check]]\n{check}')
    return run_suite(suite)


def _tests(folder: Path) -> Iterator[Answer]:
    sample = np.random.default_rng(1).normal(0.2, 1.2, 40)
    yield relative("p of the t-test", float(stats.ttest_1samp(sample, 0).pvalue), classic.t_test(sample), 1e-9)
    yield relative("p of Wilcoxon's test", float(stats.wilcoxon(sample).pvalue), classic.wilcoxon_test(sample), 1e-9)
    yield relative("p of the Shapiro-Wilk test", stats.shapiro(sample).pvalue, classic.shapiro_wilk_test(sample), 1e-4)


def _checks(folder: Path) -> Iterator[Answer]:
    _, values = linear_study(folder)
    (section,) = _run(folder, 'kind = "bootstrap"\nsamples = 1000').sections
    errors = next(table for table in section.tables if table.name == "summary").column("SE")
    expected = values.mean(axis=1).std() / math.sqrt(SUBJECTS)
    yield relative("Bootstrap SE of theta", expected, np.array(errors, float)[0], 0.1)

    linear_study(folder, "METHOD=1 MAXEVAL=0")
    metrics = _run(folder, 'kind = "prediction_error"').checks[0].metrics
    percent = 100 * (10 - values) / values
    yield relative("Mean prediction error (%)", percent.mean(), metrics["mpe"], 1e-9)
    yield relative("Root mean squared error (%)", math.sqrt(np.mean(percent**2)), metrics["rmse"], 1e-9)
    metrics = _run(folder, 'kind = "npde"\nsimulations = 2000').checks[0].metrics
    exact = np.linalg.solve(np.linalg.cholesky(1 + 0.25 * np.eye(values.shape[1])), (values - 10).T)
    yield absolute("Mean NPDE", exact.mean(), metrics["mean"], 0.01)
    yield absolute("Variance of the NPDE", exact.var(ddof=1), metrics["variance"], 0.03)


def _verdicts(folder: Path) -> Iterator[Answer]:
    for name, mean, failures in ("the true model", 10, 0), ("a model whose mean is 10% too high", 11, 1):
        linear_study(folder, "METHOD=1 MAXEVAL=0", mean)
        results = _run(folder, 'kind = "npde"')
        found = sum(outcome.verdict in (Verdict.FAIL, Verdict.ERROR) for outcome in results.checks)
        yield absolute(f"Failures of NPDE for {name}", failures, found, 0)
    report = write_report(results, folder / "report").parent
    stored = read_results(report).checks[0].metrics["mean"]
    yield absolute("Mean NPDE, read back from results.json", results.checks[0].metrics["mean"], stored, 0)
    found = (report / "report.html").read_text("utf-8").count("</html>") + (report / "report.pdf").read_bytes().count(
        b"%%EOF"
    )
    yield absolute("Complete reports, HTML and PDF", 2, found, 0)


TRIALS = (
    Trial("Statistical tests", "SciPy's implementations.", _tests),
    Trial(
        "Checks",
        "The linear model's exact values. The bootstrap and the NPDE may differ from them by their sampling error.",
        _checks,
    ),
    Trial("Verdicts and reports", "Data simulated from a known model, without the engine.", _verdicts),
)
