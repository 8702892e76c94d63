"""The table of a model's parameters."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

import pkcore
from pkcore.model.parameters import Block, spans
from validate.description.roles import Role, Roles
from validate.results.record import WHOLE, Section
from validate.results.tables import Table, Value
from validate.statistics import intervals
from validate.study.case import Case
from validate.study.estimates import n_subjects
from validate.study.scales import Scale, reported_name, undone, written

GROUPS = ("structural", "covariate", "between subjects", "between occasions", "residual")
_PER_SIZE = ("kg", "m2", "m²")  # such a unit can only be meant for the theta
_RESAMPLED = {  # by kind and table, the best first
    ("bootstrap", "bca"): ("bootstrap", "The bootstrap's intervals are BCa, widened for the number of subjects."),
    ("bootstrap", "summary"): ("bootstrap", "The bootstrap's intervals are percentiles."),
    ("bootstrap", "approximate"): ("approximate bootstrap", "The bootstrap is approximate, by one Newton step."),
    ("sir", "summary"): ("SIR", "SIR's intervals are percentiles."),
}


@dataclass(frozen=True)
class _Row:
    name: str
    value: float  # as it is estimated
    role: Role
    remark: str = ""
    scale: Scale = "identity"
    unit: str = ""
    words: str | None = None  # the suite's description
    is_variance: bool = False
    correlation: float = math.nan
    shrinkage: float = math.nan

    @property
    def estimate(self) -> float:
        return float(undone(self.scale, np.array(self.value)))

    @property
    def variation(self) -> float:
        if not self.role.is_relative or not self.is_variance:
            return math.nan
        return 100 * math.sqrt(
            self.value if "proportional" in self.role.description else math.expm1(min(self.value, 50))
        )


def parameter_table(
    case: Case,
    model: pkcore.Model,
    scales: Sequence[Scale],
    fit: pkcore.Fit | None = None,
    covariance: pkcore.Covariance | None = None,
) -> Table:
    """`case` is the model on any data, and `scales` are those of all its thetas."""
    rows = sorted(_rows(case, model, scales, fit), key=lambda row: GROUPS.index(row.role.group))
    columns: dict[str, Sequence[object]] = {
        "parameter": [reported_name(row.name, row.scale) + f" ({row.remark})" * bool(row.remark) for row in rows],
        "group": [row.role.group for row in rows],
        "description": [row.words or row.role.description for row in rows],
        "unit": [row.unit for row in rows],
        "estimate": [row.estimate for row in rows],
    }
    caption = "The parameters."
    if any(row.scale != "identity" for row in rows):
        caption += " Thetas that are estimated as logarithms or logits are transformed back."
    if any(row.remark == "shared" for row in rows):
        caption += " A shared value is that of the block above it."
    if fit and covariance:
        columns |= _uncertainties(rows, case, fit, covariance)
        caption += (
            f" Standard errors are from the {covariance.form} estimator, and their 95% intervals from the t "
            "distribution or, for a variance, the chi-square."
        )
    columns["CV (%)"] = [row.variation for row in rows]
    columns["SD or correlation"] = [math.sqrt(row.value) if row.is_variance else row.correlation for row in rows]
    if any(math.isfinite(row.variation) and "proportional" not in row.role.description for row in rows):
        caption += " The CV of a log-normal effect is the root of exp(variance) − 1."
    if fit:
        columns["shrinkage (%)"] = [row.shrinkage for row in rows]
        caption += " Shrinkage is on the scale of the SD."
    columns["transformation"] = [written(row.scale, "θ") * (row.scale != "identity") for row in rows]
    columns["as estimated"] = [row.value for row in rows]
    return Table.of("parameters", caption, columns, key=True)


def _uncertainties(
    rows: list[_Row], case: Case, fit: pkcore.Fit, covariance: pkcore.Covariance
) -> dict[str, Sequence[object]]:
    errors, scales, found = covariance.standard_errors, case.fits.scales, {}
    shown = scales.errors(errors, fit.values), scales.relative_errors(errors, fit.values)
    for row in (row for row in rows if not row.remark and row.name in covariance.names):
        error = errors[k := covariance.names.index(row.name)]
        if row.is_variance and row.value > 0:
            ends = intervals.of_variance(row.value, error)
        else:
            ends = undone(row.scale, row.value + intervals.multipliers(n_subjects(fit)) * error)
        found[row] = shown[0][k], shown[1][k], *ends
    values = zip(*(found.get(row, [math.nan] * 4) for row in rows), strict=True)
    return dict(zip(("SE", "RSE (%)", "2.5%", "97.5%"), values, strict=True))


def _rows(case: Case, model: pkcore.Model, scales: Sequence[Scale], fit: pkcore.Fit | None) -> Iterator[_Row]:
    roles, units = Roles(case, model), {name.casefold(): unit for name, unit in case.units.items()}
    rows = []
    for k, (theta, scale) in enumerate(zip(model.thetas, scales, strict=True)):
        row = _Row(theta.name, theta.value, roles.theta(k), "fixed" * theta.fixed, scale)
        named = units.get(theta.name.casefold(), "")
        named *= named.endswith(_PER_SIZE) or roles.has_unit_of_name(k, row.estimate)
        rows.append(replace(row, unit=(named or theta.unit) * (scale != "identity" or not roles.is_exponent(k))))
    rows += _random_effects(model.omega, "omega", roles.eta, fit.eta_shrinkage.tolist() if fit else [])
    rows += _random_effects(model.sigma, "sigma", roles.eps, fit.eps_shrinkage.tolist() if fit else [])
    for row in rows:
        if stated := case.settings.parameters.get(row.name):
            role = replace(row.role, group=stated.group or row.role.group)
            row = replace(row, role=role, unit=stated.unit or row.unit, words=stated.description)
        yield row


def _random_effects(
    blocks: Sequence[Block], kind: str, role_of: Callable[[int], Role], shrinkage: Sequence[float]
) -> Iterator[_Row]:
    for block, span in spans(blocks):
        remark = "shared" if block.same else "fixed" if block.fixed else ""
        deviations = [math.sqrt(block.values[i][i]) for i in range(len(block.names))]
        for i, name in enumerate(block.names):
            role = role_of(span.start + i)
            for j, other in enumerate(block.names[:i]):
                if value := block.values[i][j]:
                    correlation = value / (deviations[i] * deviations[j])
                    yield _Row(
                        f"{kind}({other}, {name})",
                        value,
                        Role(role.group, "Covariance"),
                        remark,
                        correlation=correlation,
                    )
            shrunk = shrinkage[span.start + i] if shrinkage else math.nan
            yield _Row(f"{kind}({name})", block.values[i][i], role, remark, is_variance=True, shrinkage=shrunk)


def with_resampling(table: Table, sections: Sequence[Section]) -> Table:
    """Adds the intervals of the model's bootstrap and SIR on its own data."""
    added: dict[str, Mapping[Value, Value]] = {}
    caption = table.caption
    for (kind, name), (origin, sentence) in _RESAMPLED.items():
        for found in (
            each for section in sections if section.kind == kind for each in section.tables if each.name == name
        ):
            rows = [row for row in found.records if row.get("stratum", WHOLE) == WHOLE and row["2.5%"] is not None]
            if rows and f"{origin} 2.5%" not in added:
                added |= {f"{origin} {end}": {row["parameter"]: row[end] for row in rows} for end in ("2.5%", "97.5%")}
                caption += f" {sentence}"
    columns = {name: table.column(name) for name in table.columns}
    columns |= {name: [ends.get(each) for each in columns["parameter"]] for name, ends in added.items()}
    return Table.of(table.name, caption, columns, key=True)
