"""The figures of the goodness-of-fit check."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pkcore.arrays import Floats, Mask
from validate.checks._panels import columns_for, trend
from validate.results.figures import Axis, Figure, Guide, Layer, Line, Panel, Points, histogram
from validate.statistics.scores import normal_scores
from validate.study.case import Case
from validate.study.cell import Cell
from validate.wording import number

MIRRORS = 2


class Plots:
    """The figures of one cell. Censored values are not drawn."""

    def __init__(self, case: Case, cell: Cell, symbols: str | None = None, behind: Plots | None = None) -> None:
        """`behind` are the plots of other data, to compare with."""
        self.behind = behind
        self.case, self.cell, self.limits = case, cell, case.observations.censoring
        self.observed = np.where(self.limits.censored, np.nan, case.column("DV"))
        self.predicted = np.where(case.simulations.is_predicted(), case.predictions(), np.nan)
        self.groups: dict[str | None, Mask] = dict(case.observations.strata(symbols).items()) if symbols else {}
        self.groups[None] = ~np.any([np.zeros_like(cell.rows), *self.groups.values()], axis=0)

    def figures(self, individuals: int) -> Iterator[Figure]:
        caption = "Observations against population and individual predictions."
        mirrored = "The mirror plots show simulated data, and so the pattern to expect of a true model."
        if self.cell.stratum:
            yield Figure(name="predictions", caption=caption, panels=[self.population, self._individual()])
            yield Figure(name="mirrors", caption=mirrored, panels=self._population_row())
            return
        yield Figure(name="predictions", caption=caption, panels=[self.population, self._individual()], key=True)
        yield self._residuals()
        mirrors = zip(self._mirrors(), self.case.simulations.individual_predictions(MIRRORS), strict=True)
        panels = [*self._population_row(), self._individual()]
        panels += [self._agreement("Individual prediction", ipred, values, title) for (title, values), ipred in mirrors]
        yield Figure(name="mirrors", caption=mirrored, panels=panels, columns=1 + MIRRORS)
        if panels := self._subjects(individuals):
            caption = "Subjects spread evenly from the best fit to the worst. Lines join the sampling times."
            yield Figure(name="individuals", caption=caption, panels=panels, columns=3)

    def population_only(self) -> Figure:
        caption = "Observations, and simulated data, against the population predictions."
        return Figure(name="predictions", caption=caption, panels=self._population_row(), columns=3, key=True)

    @cached_property
    def population(self) -> Panel:
        panel = self._agreement("Population prediction", self.predicted, self.observed)
        if not (other := self.behind):
            return panel
        points = Points(
            x=other._natural(other.predicted), y=other._natural(other.observed), muted=True, label="Internal"
        )
        return panel.model_copy(update={"layers": [points, *panel.layers]})

    def _population_row(self) -> list[Panel]:
        mirrors = (self._agreement("Population prediction", self.predicted, v, t) for t, v in self._mirrors())
        return [self.population, *mirrors]

    def _mirrors(self) -> Iterator[tuple[str, Floats]]:
        for k, values in enumerate(self.case.simulations.dv(MIRRORS).T, 1):
            yield f"Mirror {k}", self.limits.quantified(values)

    def _individual(self) -> Panel:
        panel = self._agreement("Individual prediction", self.case.fit().residuals["IPRED"], self.observed)
        return panel.model_copy(update={"note": self._shrinkage()})

    def _shrinkage(self) -> str | None:
        fit = self.case.fit()
        largest = {"eta": fit.eta_shrinkage, "eps": fit.eps_shrinkage}
        parts = [f"{name} {np.nanmax(v):.0f}%" for name, v in largest.items() if np.isfinite(v).any()]
        return f"Shrinkage up to: {', '.join(parts)}" if parts else None

    def _natural(self, values: Floats) -> Floats:
        return self.cell.analyte.scale.natural(values[self.cell.rows])

    def _axis(self, label: str) -> Axis:
        """All the panels of a cell have one scale."""
        return Axis.spanning(self.cell.analyte.labelled(label), self._natural(self.observed))

    def _agreement(self, label: str, predicted: Floats, observed: Floats, title: str | None = None) -> Panel:
        x, y = self._axis(label), self._axis("Simulated value" if title else "Observation")
        layers = self._scatter(self._natural(predicted), self._natural(observed), x.log, y.log)
        return Panel(title=title, x=x, y=y, layers=[*layers, Guide()])

    def _scatter(self, x: Floats, y: Floats, log_x: bool = False, log_y: bool = False) -> Iterator[Layer]:
        for series, (label, members) in enumerate(self.groups.items()):
            if (chosen := members[self.cell.rows]).any():
                yield Points(x=x[chosen], y=y[chosen], label=label, series=series)
        yield trend(x, y, log_x, log_y, series=len(self.groups))

    def _residuals(self) -> Figure:
        found, rows = self.case.fit().residuals, self.cell.rows
        cwres, axis = found["CWRES"][rows], Axis(label="CWRES")
        against = [
            (Axis(label="Time"), self.case.column("TIME")[rows]),
            (self._axis("Population prediction"), self._natural(self.predicted)),
        ]
        if not np.allclose(after_dose := self.case.observations.time_after_dose[rows], against[0][1]):
            against.insert(1, (Axis(label="Time after dose"), after_dose))
        panels = [Panel(x=x, y=axis, layers=[*self._scatter(at, cwres, x.log), Guide(y=0)]) for x, at in against]
        x, sizes = self._axis("Individual prediction"), np.abs(found["IWRES"][rows])
        layers = list(self._scatter(self._natural(found["IPRED"]), sizes, x.log))
        panels.append(Panel(x=x, y=Axis(label="|IWRES|"), layers=layers, note=self._shrinkage()))
        if len(known := cwres[np.isfinite(cwres)]) > 1:
            note = f"mean {number(known.mean(), 2)}, variance {number(known.var(ddof=1), 2)}"
            panels.append(Panel(x=axis, y=Axis(label="Observations"), layers=[histogram(known)], note=note))
            points = Points(x=normal_scores(len(known)), y=np.sort(known))
            panels += [Panel(x=Axis(label="Normal quantile"), y=axis, layers=[points, Guide()])] * (len(panels) % 2)
        return Figure(
            name="residuals",
            caption="Conditional and individual weighted residuals.",
            panels=panels,
            columns=columns_for(len(panels)),
            key=True,
        )

    def _subjects(self, shown: int) -> list[Panel]:
        case, cell, found = self.case, self.cell, self.case.fit().residuals
        subject, time = case.observations.subject[cell.rows], case.column("TIME")[cell.rows]
        squares = np.bincount(subject, np.nan_to_num(found["IWRES"][cell.rows]) ** 2) / np.bincount(subject)
        ranked = cell.subjects[np.argsort(squares[cell.subjects], kind="stable")]
        observed, population, individual = map(self._natural, (self.observed, self.predicted, found["IPRED"]))
        return [
            Panel(
                title=f"ID {case.data.label(chosen)}",
                x=Axis(label="Time"),
                y=self._axis("Observation"),
                layers=[
                    Points(x=time[own], y=observed[own], label="Observed"),
                    Line(x=time[own], y=individual[own], series=1, label="Individual prediction"),
                    Line(x=time[own], y=population[own], series=2, dashed=True, label="Population prediction"),
                ],
            )
            for chosen in ranked[np.unique(np.linspace(0, len(ranked) - 1, shown).round().astype(int))]
            for own in [subject == chosen]
        ]
