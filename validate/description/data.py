"""A data set, as the report presents it."""

from collections.abc import Iterable

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.model.endpoints import TimeToEvent
from pkcore.model.layout import RESERVED
from validate.description.demographics import demographics, spread
from validate.description.provenance import relative
from validate.results.figures import Axis, Figure, Layer, Line, Panel, Points
from validate.results.record import DataSummary, Endpoint
from validate.results.tables import Table
from validate.study.analytes import Analyte
from validate.study.case import Case
from validate.study.study import Study

_MOST_CATEGORIES = 5
_MOST_PROFILES = 300  # beyond this, lines hide the points


def describe_data(study: Study, case: Case, others: Iterable[Case], in_full: bool) -> DataSummary:
    """`in_full` adds the covariates, first those of the models among `others`, so that all share a description."""
    data = case.data
    named = [name for other in others for name in other.observations.covariates]
    named += [strata.column.upper() for strata in study.settings.strata.values() if strata.column]
    named += (
        [each.name for each in case.covariates.found if len(each.levels) <= _MOST_CATEGORIES + 1] if in_full else []
    )
    known = (data.columns.keys() | data.others.keys()) - RESERVED
    covariates = [case.covariates.named(name) for name in dict.fromkeys(named) if name in known and in_full]
    analytes = case.observations.analytes
    panels = [_profiles(case, analyte, rows) for analyte in analytes if (rows := _measured(case, analyte)).any()]
    caption = "The observations as recorded (DV). Where there are few enough, lines join those of a subject."
    return DataSummary(
        name=case.data_name,
        model=case.model_name,
        files=[relative(path, study) for path in study.data_files(case.model_name, case.data_name)],
        n_subjects=data.n_subjects,
        n_records=data.n_records,
        n_observations=data.n_observations,
        endpoints=[Endpoint(name=each.name, description=each.endpoint.form.description) for each in analytes],
        exclusions=dict(data.exclusions),
        tables=[_samples(case), *(demographics(case, covariates) if in_full else ())],
        figures=[Figure(name="observations", caption=caption, panels=panels, columns=min(len(panels), 3), key=True)]
        if panels
        else [],
        notes=list(data.findings),
    )


def _samples(case: Case) -> Table:
    analytes = case.observations.analytes
    sizes = [np.unique(case.observations.subject[analyte.rows], return_counts=True)[1] for analyte in analytes]
    columns = {
        "analyte": [analyte.labelled(analyte.name or "DV") for analyte in analytes],
        "kind": [analyte.endpoint.form.description for analyte in analytes],
        "subjects": [len(size) for size in sizes],
        "observations": [size.sum() for size in sizes],
        "censored": [_censored(case, analyte) for analyte in analytes],
        "per subject": [spread(size.astype(float)) for size in sizes],
        "TIME": [spread(case.column("TIME")[analyte.rows]) for analyte in analytes],
        "DV": [_values(case, analyte) for analyte in analytes],
    }
    caption = (
        "The observations: median (range), or each value with its number. Those that the model leaves out are not "
        "counted."
    )
    return Table.of("observations", caption, columns, key=True)


def _censored(case: Case, analyte: Analyte) -> int:
    """Observations beyond a limit, or subjects whose records end without an event."""
    if isinstance(form := analyte.endpoint.form, TimeToEvent):
        is_last = np.diff(case.observations.subject[analyte.rows], append=-1) != 0
        return int(np.sum(~np.isin(case.column("DV")[analyte.rows][is_last], form.events)))
    return int(case.observations.censoring.censored[analyte.rows].sum())


def _values(case: Case, analyte: Analyte) -> str:
    if analyte.is_continuous:
        return spread(case.column("DV")[_measured(case, analyte)])
    return _distribution(case.column("DV")[analyte.rows])


def _measured(case: Case, analyte: Analyte) -> Mask:
    return analyte.rows & ~case.observations.censoring.censored & analyte.is_continuous


def _distribution(values: Floats) -> str:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > _MOST_CATEGORIES:
        return spread(values)
    return ", ".join(f"{level:g} (n = {n})" for level, n in zip(levels, counts, strict=True))


def _profiles(case: Case, analyte: Analyte, rows: Mask) -> Panel:
    time, value, subject = case.column("TIME")[rows], case.column("DV")[rows], case.observations.subject[rows]
    layers: list[Layer] = [Points(x=time, y=value)]
    breaks = np.flatnonzero((np.diff(subject) != 0) | (np.diff(time) < 0)) + 1
    if len(breaks) < _MOST_PROFILES:
        layers.insert(0, Line(x=np.insert(time, breaks, np.nan), y=np.insert(value, breaks, np.nan), muted=True))
    log = bool(value.min() > 0 and value.max() > 50 * value.min())
    is_plain = analyte.scale.kind == "identity"
    y = Axis(label=analyte.labelled("DV") + ("" if is_plain else f", {analyte.scale}"), log=log and is_plain)
    return Panel(title=analyte.name, x=Axis(label="Time"), y=y, layers=layers)
