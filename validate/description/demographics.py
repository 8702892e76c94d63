"""The subjects of a data set, in each study and in all."""

from collections.abc import Iterator, Sequence

import numpy as np

from pkcore.arrays import Floats, Mask
from validate.results.record import WHOLE
from validate.results.tables import Table, Value
from validate.study.case import Case
from validate.study.covariates import Covariate
from validate.study.design import latest_dose
from validate.wording import count, listed, number


def demographics(case: Case, covariates: Sequence[Covariate]) -> Iterator[Table]:
    study, groups = case.covariates.study, {WHOLE: np.ones(int(case.data.has_observations.sum()), bool)}
    if study:
        groups = {
            f"study {label}" if label.isdecimal() else label: study.at_first == k
            for k, label in enumerate(study.levels)
        } | groups
        yield _overview(case, groups)
    units = {name.upper(): f" ({unit})" for name, unit in case.units.items()}
    rows: list[list[Value]] = [["subjects", "", *(str(members.sum()) for members in groups.values())]]
    for each in (each for each in covariates if len(each.levels) != 1 and not (study and _tells_apart(each, study))):
        name, missing = each.name + units.get(each.name, ""), np.isnan(each.at_first)
        if not each.levels:
            rows.append([name, "", *(spread(each.at_first[members & ~missing]) for members in groups.values())])
        levels = [*((label, each.at_first == k) for k, label in enumerate(each.levels)), ("missing", missing)]
        rows += [
            [name, label, *(_share(inside[members]) for members in groups.values())]
            for label, inside in levels
            if inside.any()
        ]
    if len(rows) > 1:
        changing = [f"{each.name} in {count(n, 'subject')}" for each in covariates if (n := _changing(case, each))]
        caption = "The subjects at their first observation: median (range), or number (percent)."
        caption += f" Later there are changes of {listed(changing)}." * bool(changing)
        yield Table(
            name="covariates",
            caption=caption,
            columns=["covariate", "category", *groups],
            rows=rows,
            key=True,
        )


def _overview(case: Case, groups: dict[str, Mask]) -> Table:
    observations, data = case.observations, case.data
    subject = np.unique(observations.subject, return_inverse=True)[1]
    rows = [members[subject] for members in groups.values()]
    columns: dict[str, Sequence[object]] = {"study": list(groups), "subjects": [each.sum() for each in groups.values()]}
    for analyte in observations.analytes:
        columns[f"{analyte.name or ''} observations".strip()] = [(own & analyte.rows).sum() for own in rows]
    if (doses := latest_dose(data)[data.observed]).any():
        columns["dose"] = [spread(doses[own]) for own in rows]
    columns["time"] = [spread(case.column("TIME")[own]) for own in rows]
    return Table.of(
        "studies", "The studies. Doses and times are the median (range) over the observations.", columns, key=True
    )


def _tells_apart(covariate: Covariate, study: Covariate) -> bool:
    """Whether it is only the study by another name."""
    pairs = set(zip(covariate.at_first.tolist(), study.at_first.tolist(), strict=True))
    return len(pairs) == len(covariate.levels) == len(study.levels)


def _changing(case: Case, covariate: Covariate) -> int:
    subject = case.data.subject
    return len(np.unique(subject[1:][(abs(np.diff(covariate.values)) > 0) & (np.diff(subject) == 0)]))


def _share(inside: Mask) -> str:
    return f"{inside.sum()} ({100 * inside.mean():.0f}%)" if inside.any() else "0"


def spread(values: Floats) -> str:
    return f"{number(np.median(values))} ({number(values.min())} to {number(values.max())})" if len(values) else "-"
