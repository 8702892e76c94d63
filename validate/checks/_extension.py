"""What the kinds that try extensions of the model share."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from pkcore.errors import ComputationError
from validate.checks import Check, Measurement, Metric, default
from validate.results.figures import Axis, Figure, Guide, Intervals, Panel
from validate.results.record import Criterion
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.extensions.rewriting import Extension
from validate.study.extensions.trial import LEVEL, MOST_REFITS, Finding, Trial
from validate.suite.schema import UnknownKey
from validate.wording import count, listed, number

SHOWN = 10
MATERIAL, GROSS = 25, 100  # %. A gross effect should not go unseen


class ExtensionCheck(Check):
    metrics: ClassVar[Mapping[str, Metric]] = {
        "exposure_change": Metric("largest change in typical exposure by an extension beyond chance", "%"),
        "p_extension": Metric("adjusted p-value of the best extension"),
        "max_gain": Metric("largest fall in the objective by an extension"),
        "n_extensions": Metric("number of extensions tried"),
    }
    defaults: ClassVar[Sequence[Criterion]] = (
        default("fail", "exposure_change", max=MATERIAL, reason="The range of bioequivalence."),
        default("warn", "p_extension", min=LEVEL, reason="Four kinds of check share a significance level of 5%."),
    )
    tried: ClassVar[str]  # a sentence on its extensions

    @model_validator(mode="after")
    def _takes_wholes(self) -> Self:
        if self.by:
            raise UnknownKey("by", "extensions are tried on whole data sets. Remove it")
        return self

    @abstractmethod
    def extensions(self, case: Case) -> Iterable[Extension]:
        """Fits nothing."""

    def remarks(self, case: Case) -> list[str]:
        return []

    def remedy(self, best: Finding, case: Case) -> str:
        return best.extension.remedy

    def method(self) -> str:
        return (
            f"{self.tried} Each was screened by its score, and up to {MOST_REFITS} that led were fitted and tested by "
            "the likelihood ratio, allowing for the number of subjects and of extensions. The change in exposure is "
            "the ratio between the typical predictions that rise most and that fall most. On external data only the "
            "extension is estimated."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        if not (extensions := list(self.extensions(case))):
            raise ComputationError("There is no such extension to try on this model and these data. Remove this check.")
        findings = Trial(case, extensions).findings()
        adjusted = np.minimum(1, len(findings) * np.array([each.p for each in findings]))
        significant = [each for each, p in zip(findings, adjusted, strict=True) if p < LEVEL]
        material = [each for each in significant if each.change > MATERIAL]
        effects = np.array([each.effect for each in findings])
        columns = {
            "acts on": [each.extension.target for each in findings],
            "extension": [each.extension.name for each in findings],
            "from": ["fit" if each.is_fitted else "score" for each in findings],
            "gain in objective": [each.gain for each in findings],
            "adjusted p": adjusted,
            **dict(zip(("effect (%)", "2.5%", "97.5%"), effects.T, strict=True)),
            "change in exposure (%)": [each.change for each in findings],
        }
        shown = Table.of(
            "leading",
            "The leading extensions.",
            {key: rows[:SHOWN] for key, rows in columns.items()},
            key=bool(significant),
        )
        return Measurement(
            metrics={
                "exposure_change": max((each.change for each in significant if each.is_fitted), default=0),
                "p_extension": adjusted.min(),
                "max_gain": np.nanmax([0, *(each.gain for each in findings)]),
                "n_extensions": len(findings),
            },
            tables=[shown, Table.of("extensions", "Every extension.", columns, listing=True)],
            figures=[_forest(findings[:SHOWN])],
            notes=[*self.remarks(case), *_left_out(case), *([] if significant else _unseen(findings))],
            cause=self._cause((material or significant or findings)[0], case),
        )

    def _cause(self, best: Finding, case: Case) -> str:
        effect, low, high = (f"{value:+.0f}%" for value in best.effect)
        return (
            f"The model fits better, by {number(best.gain)} points, with {best.extension.name} on "
            f"{best.extension.target}: {effect} ({low} to {high}). {self.remedy(best, case)}"
        )


def _left_out(case: Case) -> list[str]:
    rows = case.simulations.near_a_limit()
    return [f"Low values are missing, so {count(len(rows), 'observation')} near that limit were left out."] * bool(rows)


def _unseen(findings: list[Finding]) -> list[str]:
    """A pass says little of an effect whose interval reaches as far as a doubling."""
    targets = [each.extension.target for each in findings if each.effect[2] > GROSS or each.effect[1] < -GROSS / 2]
    names = listed(list(dict.fromkeys(targets)))
    return [f"Too few data to rule out that an extension doubles or halves {names}."] if targets else []


def _forest(findings: list[Finding]) -> Figure:
    known = [each for each in findings if math.isfinite(each.effect[1])]
    effects = np.array([each.effect for each in known]).reshape(-1, 3).clip(max=10 * GROSS).T
    names = [f"{each.extension.target}: {each.extension.name}" for each in known]
    intervals = Intervals(names=names, x=effects[0], low=effects[1], high=effects[2])
    panel = Panel(x=Axis(label="Effect (%)"), layers=[intervals, Guide(x=0)])
    return Figure(
        name="effects", caption="The leading extensions, with 95% intervals that are not adjusted.", panels=[panel]
    )
