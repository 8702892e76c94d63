"""The columns of a data file that describe the subjects: neither the design nor a result."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pkcore.arrays import Floats
from pkcore.data.quantification import FLAGS
from pkcore.model.layout import RESERVED
from validate.study.conditions import categories, raw_column
from validate.study.design import EVENT_ITEMS, latest_dose, occasions
from validate.study.memo import remembered
from validate.study.observations import Observations
from validate.study.quantities import first_observations

MOST_LEVELS, MOST_TEXT_LEVELS = 5, 12  # of a category of numbers, and of text
COPY, SAME = 0.9, 0.999  # rank correlations
MISSING = (-99, -999, -9999)
_OF_DESIGN = re.compile(
    r"C|NUM|ROW|REC|SEQ|LLOQ|ULOQ|LOQ|L?DOSE?|N?TA[DF]D?|TSLD|OCC\w*|PER(IOD)?|VISIT|DAY|U?SUBJ(ID)?"
)
_STUDIES = ("STUDY", "STUDYID", "STUDYN", "STDY", "STUD", "STU", "PROT", "PROTOCOL", "TRIAL")
_OF_RESULTS = re.compile(r"(L|LN|LOG|O|P|PREV)?DV\d?|[CI]?(PRED?|W?RES)I?|NPDE?|ETA?\d+")
_OF_EXPOSURE = re.compile(r"(AUC|CMAX|CMIN|CAVG?|CSS|CTROUGH)\w*|CONC|CP")


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    values: Floats  # on each record; NaN where it is missing. Of categories, the number of the level, from 0
    levels: list[str]  # empty for a measure
    at_first: Floats  # on the first observation of each subject that has any


@dataclass(frozen=True, eq=False)
class Covariates:
    observations: Observations

    @remembered
    def named(self, name: str, /) -> Covariate:
        """Any column, be it a covariate or not."""
        observations, data = self.observations, self.observations.data
        values, labels, levels = raw_column(data, name), observations.labels_of(name), list[str]()
        if values.dtype != object:
            values = np.where(np.isin(values, MISSING), np.nan, values)
        most = MOST_TEXT_LEVELS if name in _STUDIES else MOST_LEVELS
        if values.dtype == object or labels or len(np.unique(values[data.observed])) <= most:
            found = {level: rows for level, rows in categories(values, labels).items() if rows[data.observed].any()}
            values, levels = np.full(len(values), np.nan), list(found)
            for number, rows in enumerate(found.values()):
                values[rows] = number
        else:
            values = np.where(np.isin(values, observations.codes(name)), np.nan, values)
        return Covariate(name, values, levels, values[first_observations(data)][data.has_observations])

    @cached_property
    def varying(self) -> list[str]:
        """The columns that differ between observations, but for those that describe the events."""
        data, events = self.observations.data, {*EVENT_ITEMS, *RESERVED}
        events |= {b if b not in events else a for a, b in data.synonyms}
        columns = {**data.columns, **data.others}.items()
        return [name for name, values in columns if name not in events and len(np.unique(values[data.observed])) > 1]

    @cached_property
    def found(self) -> list[Covariate]:
        observations, data = self.observations, self.observations.data
        design = occasions(data)[data.observed], latest_dose(data)[data.observed]
        return [
            self.named(name)
            for name in self.varying
            if not _is_named_otherwise(name, observations)
            and not _is_derived(raw_column(data, name)[data.observed], observations, design)
        ]

    @property
    def in_model(self) -> list[Covariate]:
        return [each for each in self.found if each.name in self.observations.covariates]

    @cached_property
    def study(self) -> Covariate | None:
        """By its customary name."""
        named = (self.named(name) for name in _STUDIES if name in self.varying)
        return next((each for each in named if len(each.levels) > 1), None)


def _is_named_otherwise(name: str, observations: Observations) -> bool:
    if name == "DOSE":  # without doses among the records, this is all that tells the arms apart
        return bool(observations.data.columns["AMT"].any())
    if name in FLAGS or _OF_DESIGN.fullmatch(name) or _OF_RESULTS.fullmatch(name):
        return True
    model = observations.model
    if name in observations.covariates:
        return False
    estimates = {form.format(each.upper()) for each in model.variables for form in ("I{}", "{}I", "{}_I")}
    return name in estimates or bool(model.system and _OF_EXPOSURE.fullmatch(name))


def _is_derived(values: NDArray[Any], observations: Observations, design: tuple[NDArray[Any], ...]) -> bool:
    """Whether it only tells the subjects or the analytes apart, or follows DV, a time or the dose."""
    subject = observations.subject
    levels, codes = np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)
    analytes = [analyte.rows for analyte in observations.analytes]
    if all(np.ptp(codes[rows]) == 0 for rows in analytes if rows.any()):
        return True
    is_constant = (codes == codes[np.searchsorted(subject, subject)]).all()
    if values.dtype == object:
        if is_constant or len(levels) > MOST_TEXT_LEVELS:
            return len(levels) > MOST_TEXT_LEVELS
        # Levels have no order, so they are put in that of the time, as periods would be.
        values = (np.bincount(codes, observations.column("TIME")) / np.bincount(codes))[codes]
    dv, times = observations.column("DV"), (observations.column("TIME"), observations.time_after_dose)
    if is_constant:  # with one observation a subject, so is a copy of it
        is_numbering = len(levels) > MOST_LEVELS and not (values % 1).any() and _follows(values, subject, SAME)
        return is_numbering or any(_follows(values, source, SAME) for source in (dv, times[0]))
    if observations.has_events:
        return True
    sources = *times, subject, *design, dv, np.roll(dv, 1), np.arange(len(subject)) - np.searchsorted(subject, subject)
    if any(_follows(values[rows], source[rows], COPY) for source in sources for rows in analytes):
        return True
    # A flag of high or low values, or of early or late samples, is a step of its source.
    steps = ((source[codes == 0], source[codes == 1]) for source in (dv, *times))
    return len(levels) == 2 and any(a.max() <= b.min() or b.max() <= a.min() for a, b in steps)


def _follows(first: NDArray[Any], second: NDArray[Any], least: float) -> bool:
    ranks = [
        np.searchsorted(np.sort(each), each) + np.searchsorted(np.sort(each), each, "right") for each in (first, second)
    ]
    return len(first) > 2 and all(np.ptp(each) for each in ranks) and bool(abs(np.corrcoef(ranks)[0, 1]) > least)
