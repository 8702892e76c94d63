"""The analytes and strata of a draft."""

import re
from typing import Any

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import PkError
from validate.study.analytes import Analyte
from validate.study.case import Case
from validate.study.design import first_dose, subject_traits
from validate.study.restoring import drops_flagged

_CUSTOMARY = ("DOSE", "WT", "WGT", "BW", "WEIGHT", "AGE", "PNA", "SEX", "STUDY", "STDY")
_TREATMENTS = (
    "TRT",
    "TREAT",
    "TRTMT",
    "ARM",
    "DRUG",
    "DOSE",
    "DOSEGRP",
    "GRP",
    "GROUP",
    "PLACEBO",
    "PLAC",
    "FIRST_DOSE",
)
_EXPOSURES = ("AUC", "CAVG", "CAV", "CMAX", "CONC", "CP", "EXPO")
_LEAST_SUBJECTS, _MOST_LEVELS = 10, 4  # in a stratum; of a categorical column


def condition(case: Case, analyte: Analyte) -> str:
    """Selects the observations of an analyte that was named after its items, such as "CMT=2, FLAG=1"."""
    if any(each.name for each in case.model.endpoints):
        return ""
    tests = []
    for item in re.findall(r"(\w+)=", analyte.name or ""):
        codes = [f"{code:.15g}" for code in np.unique(case.column(item)[analyte.rows])]
        tests.append(f"{item} == {codes[0]}" if len(codes) == 1 else f"{item} in [{', '.join(codes)}]")
    return " and ".join(tests)


def likely_strata(case: Case) -> dict[str, dict[str, Any]]:
    """By the model's covariates first, in the order of their influence; then by columns with customary names."""
    traits = subject_traits(case.data)
    first = np.unique(case.observations.subject, return_index=True)[1]
    own = [each.name for each in case.covariates.in_model if each.name in traits]
    own.sort(key=lambda name: -_influence(case, name))
    names = [name for name in dict.fromkeys([*own, *_CUSTOMARY]) if name in traits]
    return {name: {"column": name, **how} for name in names if (how := _division(traits[name][first])) is not None}


def _influence(case: Case, name: str) -> float:
    """The mean relative change in the predictions, were everyone to have the median value."""
    data, rows = case.data, case.data.observed
    typical = data.with_columns(**{name: np.quantile(case.column(name), 0.5, method="lower")})
    try:
        own, moved = (
            case.observations.concentrations(pkcore.predict(case.model, each)["PRED"][rows], rows[rows])
            for each in (data, typical)
        )
    except PkError:
        return 0
    return float(np.nan_to_num(abs(moved - own) / (abs(moved) + abs(own) + 1e-300)).mean())


def treatment_strata(case: Case) -> dict[str, dict[str, Any]]:
    """The first column that tells the arms apart, by its customary name, or else the exposures."""
    columns, doses = subject_traits(case.data), first_dose(case.data)
    if np.quantile(doses, 0.9) >= 2 * np.quantile(doses, 0.1):  # and not one dose for each weight
        columns["FIRST_DOSE"] = doses
    first = np.unique(case.observations.subject, return_index=True)[1]
    for name in (name for name in (*_TREATMENTS, *_EXPOSURES) if name in columns):
        if (how := _division(columns[name][first])) is not None:
            return {name: {"column": name, **how}}
    return {}


def lowest_quantified(case: Case, analyte: Analyte) -> float | None:
    """Where flagged records are left out and no limit is known: the limit can be no higher than this."""
    view = case.with_censored.observations
    own = next(each for each in view.analytes if each.name == analyte.name)
    if not (analyte.is_continuous and drops_flagged(view)) or view.censoring[own.rows].has_limit:
        return None
    return float(case.column("DV")[analyte.rows].min())


def _division(values: Floats) -> dict[str, Any] | None:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= _MOST_LEVELS:
        return {} if np.count_nonzero(counts >= _LEAST_SUBJECTS) > 1 else None
    for groups in 3, 2:
        cuts = sorted({float(f"{cut:.2g}") for cut in np.quantile(values, np.arange(1, groups) / groups)})
        if np.bincount(np.searchsorted(cuts, values, "right"), minlength=len(cuts) + 1).min() >= _LEAST_SUBJECTS:
            middle = [f"{cuts[0]:g} to <{cuts[-1]:g}"] if len(cuts) > 1 else []
            return {
                "breaks": [-np.inf, *cuts, np.inf],
                "labels": [f"under {cuts[0]:g}", *middle, f"{cuts[-1]:g} or more"],
            }
    return None
