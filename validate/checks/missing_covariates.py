"""Whether the data file holds a covariate that the model should use, or use otherwise."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from validate.checks import register
from validate.checks._extension import ExtensionCheck
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.conditions import raw_column
from validate.study.extensions.rewriting import Extension
from validate.study.extensions.sites import parameters
from validate.study.extensions.terms import Term, dose_terms, terms
from validate.study.extensions.trial import Finding
from validate.suite.schema import OneOrMore, Text
from validate.wording import listed

CORRELATED = 0.5


@register
class MissingCovariates(ExtensionCheck):
    kind: str = "missing_covariates"
    include: Annotated[list[Text], OneOrMore] = []
    exclude: Annotated[list[Text], OneOrMore] = []

    title = "Missing covariates"
    question = "Would the model fit materially better with another covariate?"
    tried = (
        "Every column of the data file that derives neither from DV nor from the design, and the dose, was tried on "
        "every parameter with an eta: each category against the rest, a measure from its 5th to its 95th percentile, "
        "and a curvature of those that the model reads."
    )

    def cells(self, case: Case) -> list[Cell]:
        for name in (*self.include, *self.exclude):
            raw_column(case.data, name)
        return super().cells(case)

    def _names(self, case: Case) -> list[str]:
        return list(dict.fromkeys([*(each.name for each in case.covariates.found), *map(str.upper, self.include)]))

    def _terms(self, case: Case) -> list[Term]:
        chosen = [case.covariates.named(name) for name in self._names(case) if name not in map(str.upper, self.exclude)]
        return [*(term for each in chosen for term in terms(each, case.observations)), *dose_terms(case.observations)]

    def extensions(self, case: Case) -> Iterator[Extension]:
        for term in self._terms(case):
            for each in parameters(case.fits.stated):
                remedy = (
                    f"Add {term.column} to {each.name}, or change the form of its effect. If it is a result, "
                    "`exclude` it."
                )
                if term.column == "dose":
                    remedy = "Try nonlinear kinetics, or the covariate by which the doses were chosen."
                yield Extension(each.eta, each.name, term.name, remedy, term.values, span=term.span)

    def remedy(self, best: Finding, case: Case) -> str:
        observed, found = case.data.observed, self._terms(case)
        own = next(term for term in found if term.name == best.extension.name)
        alike = {
            term.column: None
            for term in found
            if term.column != own.column
            and abs(np.corrcoef(own.values[observed], term.values[observed])[0, 1]) > CORRELATED
        }
        others = f" It is correlated with {listed(list(alike))}, which may be the cause." if alike else ""
        return best.extension.remedy + others

    def remarks(self, case: Case) -> list[str]:
        names = [name for name in case.covariates.varying if name not in self._names(case)]
        return [f"Not tried, as they seem to derive from DV or from the design: {listed(names)}."] if names else []
