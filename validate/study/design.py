"""What a data set's design says of each observation, whatever was observed."""

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints

EVENT_ITEMS = {"ID", "TIME", "DV", "EVID", "MDV", "AMT", "RATE", "CMT", "SS", "II", "ADDL", "NEWIND", "DVID", "L2"}
_OCCASIONS = ("OCC", "OCCASION", "PERIOD", "PER")


def time_after_dose(data: pkcore.Dataset) -> Floats:
    """Since the latest dose, those of ADDL included; before any, since the subject's first record or a reset.

    An observation at the very time of an additional dose follows it, as in the model.
    """
    time, events, interval, repeats = (data.columns[name] for name in ("TIME", "EVID", "II", "ADDL"))
    record = np.arange(data.n_records)
    begins = (data.columns["NEWIND"] < 2) | (events >= 3)
    dosed = np.isin(events, (1, 4))
    elapsed = time - time[np.maximum.accumulate(np.where(begins | dosed, record, 0))]
    ends = np.append(np.flatnonzero(begins), data.n_records)
    for dose in np.flatnonzero(dosed & (repeats > 0)):
        later = slice(dose + 1, ends[np.searchsorted(ends, dose, "right")])
        since = time[later] - time[dose]
        given = np.clip(np.floor(since / interval[dose] + 1e-12), 0, repeats[dose])
        elapsed[later] = np.minimum(elapsed[later], since - given * interval[dose])
    return np.asarray(elapsed[data.observed].round(9) + 0)  # so that equal times after different doses are equal


def first_dose(data: pkcore.Dataset) -> Floats:
    """The amount of the subject's first, or 0 if it has none."""
    doses, amounts = np.flatnonzero(data.columns["AMT"] > 0)[::-1], np.zeros(data.n_subjects)
    amounts[data.subject[doses]] = data.columns["AMT"][doses]
    return amounts[data.subject[data.observed]]


def latest_dose(data: pkcore.Dataset) -> Floats:
    """On every record, the amount of the subject's latest; before any, of its first. 0 if it has none."""
    amounts, record = data.columns["AMT"], np.arange(data.n_records)
    latest = np.maximum.accumulate(np.where(amounts > 0, record, 0))
    coming = np.minimum.accumulate(np.where(amounts > 0, record, record[-1])[::-1])[::-1]
    chosen = np.where((data.subject[latest] == data.subject) & (amounts[latest] > 0), latest, coming)
    return np.where(data.subject[chosen] == data.subject, amounts[chosen], 0)


def dosing_intervals(data: pkcore.Dataset) -> Floats:
    """On every dose record: its II, or the time to the subject's next dose, or else from its last. Otherwise NaN."""
    doses, intervals = np.flatnonzero(data.columns["AMT"] > 0), np.full(data.n_records, np.nan)
    gaps = np.diff(data.columns["TIME"][doses])
    gaps[(np.diff(data.subject[doses]) != 0) | (data.columns["EVID"][doses[1:]] == 4) | (gaps <= 0)] = np.nan
    following, preceding, stated = np.append(gaps, np.nan), np.append(np.nan, gaps), data.columns["II"][doses]
    if len(doses):
        intervals[doses] = np.where(stated > 0, stated, np.where(np.isnan(following), preceding, following))
    return intervals


def occasions(data: pkcore.Dataset) -> Ints:
    """On every record, from 0 in each subject: by a column of a customary name, or else new at a dose after samples."""
    first = data.starts[:-1][data.subject]
    named = (data.columns[name] for name in _OCCASIONS if name in data.columns)
    if (own := next((values for values in named if (values != values[first]).any()), None)) is not None:
        begins = np.diff(own, prepend=own[0]) != 0
    else:
        begins = (data.columns["AMT"] > 0) | (data.columns["EVID"] >= 3)
    # A sample before the first dose is no occasion, and nor is a run of doses without any.
    dosed = np.cumsum(data.columns["AMT"] > 0)
    has_begun = (dosed > (dosed - (data.columns["AMT"] > 0))[first]) | (dosed[-1] == 0)
    run = np.cumsum(begins | (data.columns["NEWIND"] < 2))
    is_sampled = np.isin(run, run[data.observed & has_begun]) & (np.diff(run, prepend=0) > 0)
    seen = np.cumsum(is_sampled)
    return np.asarray((seen - (seen - is_sampled)[first] - 1).clip(0))


DERIVED = {"TAD": time_after_dose, "FIRST_DOSE": first_dose}  # a suite may name these as it does columns


def subject_traits(data: pkcore.Dataset) -> dict[str, Floats]:
    """The columns that vary mainly between subjects, and so are no copy of DV or of the time."""
    subject = np.unique(data.subject[data.observed], return_inverse=True)[1]
    traits = {}
    for name in data.columns:
        values = data.columns[name][data.observed]
        means = np.bincount(subject, values) / np.bincount(subject)
        if name not in EVENT_ITEMS and np.ptp(values) > 0 and np.var(values - means[subject]) < 0.05 * np.var(values):
            traits[name] = values
    return traits
