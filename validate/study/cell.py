"""The part of a data set that gets one verdict."""

from dataclasses import dataclass

from pkcore.arrays import Ints, Mask
from validate.study.analytes import Analyte


@dataclass(frozen=True, eq=False)
class Cell:
    analyte: Analyte  # every observation, where the check is on subjects
    stratum: str | None  # None: the whole data set
    rows: Mask  # over the observations
    subjects: Ints  # those that have any of these rows, counted from 0

    @property
    def n_observations(self) -> int:
        return int(self.rows.sum())
