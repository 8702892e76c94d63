"""Event records, checked and ready for the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pkcore.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Dataset:
    """Records in file order; a subject is a contiguous run of them.

    `columns` always has ID, TIME, DV, EVID, MDV, AMT, RATE, CMT, SS, II and ADDL, inferred or zero where
    the file has none, and NEWIND (0 on the first record, 1 on a later subject's first, otherwise 2).
    """

    columns: Mapping[str, Floats]
    starts: Ints  # each subject's first record, and then the number of records
    lines: Ints  # each record's line in the source
    source: str
    exclusions: Mapping[str, int] = field(default_factory=dict)  # records that each filter removed
    findings: tuple[str, ...] = ()  # oddities that were read as NONMEM reads them, for the user

    @property
    def n_records(self) -> int:
        return len(self.lines)

    @property
    def n_subjects(self) -> int:
        return len(self.starts) - 1

    @property
    def n_observations(self) -> int:
        return int(self.observed.sum())

    @property
    def ids(self) -> Floats:
        return self.columns["ID"][self.starts[:-1]]

    @cached_property
    def subject(self) -> Ints:
        """Each record's subject, counted from 0."""
        return np.repeat(np.arange(self.n_subjects), np.diff(self.starts))

    @cached_property
    def observed(self) -> Mask:
        """The records that enter the likelihood."""
        mask: Mask = self.columns["MDV"] == 0
        return mask
