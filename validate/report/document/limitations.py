"""What the results do not show, as far as it follows from them."""

from collections.abc import Iterable, Iterator

from validate.report.document.topics import topics_of
from validate.results.record import ModelSummary, Results, Verdict
from validate.statistics.shrinkage import HIGH_SHRINKAGE
from validate.suite.schema import INTERNAL
from validate.wording import count, listed, number


def limitations(results: Results) -> Iterator[str]:
    yield from results.context.limitations
    if results.not_run:
        names = listed(list(dict.fromkeys(item.name for item in results.not_run)))
        yield f"This run left out {count(len(results.not_run), 'result')}, of: {names}."
    yield from (reservation.text for reservation in results.reservations)
    yield from _by_verdict(results)
    for model in results.models:
        yield from _of_model(model, results)
    if defaults := [section.key for section in results.sections if any(c.default for c in section.criteria)]:
        own = any(not criterion.default for section in results.sections for criterion in section.criteria)
        limits = f"The limits of {_checks(defaults, results)}" if own else "All the limits"
        yield f"{limits} are defaults, and were not set for this context of use."
    if any(outcome.expected for outcome in results.checks):
        yield (
            "The simulations leave out the uncertainty of the estimates. Calibrated p-values are therefore "
            "conservative on the data that a model was fitted to, and somewhat strict on other data."
        )
    yield "The results apply to the doses, times and covariates of these data. A pass does not prove a model true."


def _by_verdict(results: Results) -> Iterator[str]:
    for verdict, what in (
        (Verdict.ERROR, "could not be computed"),
        (Verdict.WAIVED, "failed under a waiver"),
        (Verdict.SKIPPED, "had too few subjects to be judged"),
    ):
        if names := [outcome.key for outcome in results.checks if outcome.verdict == verdict]:
            yield f"{count(len(names), 'result')} of {_checks(names, results)} {what}."


def _of_model(model: ModelSummary, results: Results) -> Iterator[str]:
    if {outcome.data for outcome in results.checks if outcome.model == model.name} == {INTERNAL}:
        yield f"Model {model.name} was checked on its own data alone, and on no external data."
    said = any(model.message in reservation.text for reservation in results.reservations)
    if model.status not in (None, "converged", "evaluated") and not said:
        yield f"Model {model.name}: {model.message}"
    for table in model.tables:
        if "shrinkage (%)" in table.columns:
            pairs = zip(table.column("parameter"), table.column("shrinkage (%)"), strict=True)
            if high := [f"{name} ({number(x)}%)" for name, x in pairs if isinstance(x, float) and x > HIGH_SHRINKAGE]:
                yield (
                    f"In model {model.name}, shrinkage is above {HIGH_SHRINKAGE}% for {listed(high)}. Results that "
                    "rest on individual estimates or residuals are less reliable there."
                )


def _checks(keys: Iterable[tuple[str, str, str]], results: Results) -> str:
    titles = {section.key: topic.title for topic in topics_of(results) for section in topic.sections}
    distinct = list(dict.fromkeys(f'"{titles.get(key, key[0])}"' for key in keys))
    return f"the check{'s' * (len(distinct) > 1)} {listed(distinct)}"
