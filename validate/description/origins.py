"""Other programs' uncertainties, beside ours."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.formats.output import outputs_beside
from pkcore.formats.output.psn import PsnBootstrap
from validate.results.tables import Table
from validate.study.case import Case

_UNKNOWN = 1e10  # what an .ext file gives for a parameter without an error


def by_origin(
    case: Case, fit: pkcore.Fit, covariance: pkcore.Covariance | None, psn: PsnBootstrap | None
) -> Iterator[Table]:
    scales, errors, caption = case.fits.scales, {}, "The uncertainty of the estimates, by origin."
    if (found := _nonmems(case)) is None and not psn:
        return
    if covariance:
        errors["pkvalid"] = covariance.standard_errors
    if found is not None:
        errors["NONMEM"] = found
    columns = {"parameter": scales.names, "estimate": scales.natural(fit.values)}
    for origin, values in errors.items():
        columns[f"{origin} SE"] = scales.errors(values, fit.values)
        columns[f"{origin} RSE (%)"] = scales.relative_errors(values, fit.values)
    if psn:
        columns |= zip(("PsN 2.5%", "PsN median", "PsN 97.5%"), scales.natural(psn.percentiles), strict=True)
        counted = f", of the {psn.samples} samples that minimised away from a bound" * (psn.samples is not None)
        caption += f" PsN's are the bootstrap's percentiles in {psn.path.name}{counted}."
    yield Table.of("origins", caption, columns, key=bool(psn))


def _nonmems(case: Case) -> Floats | None:
    if not ((given := case.fits.given) and given.is_nonmems):
        return None
    for output in outputs_beside(given.path, case.fits.stated):
        with suppress(InputError, IndexError):  # a file that is cut short, or another run's, has none to show
            if errors := output.standard_errors:
                values = np.array([each.of(errors) for each in case.model.estimated])
                return np.where((values > 0) & (values < _UNKNOWN), values, np.nan)
    return None
