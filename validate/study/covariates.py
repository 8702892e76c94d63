"""The data columns that a model reads. Nothing here needs a fit."""

from pkcore.model import graph
from validate.study.case import Case
from validate.study.design import EVENT_ITEMS


def covariates_of(case: Case) -> list[str]:
    """The columns that bear on the likelihood, other than those that describe the events."""
    read = {leaf.key for leaf in graph.leaves(_likelihood(case), "column")}
    events = EVENT_ITEMS.union(*(pair for pair in case.data.synonyms if not EVENT_ITEMS.isdisjoint(pair)))
    return [name for name in case.data.columns if name in read - events]


def codes_of(case: Case, name: str) -> list[float]:
    """The values for which the model tests the column, as in SEX.EQ.1 or WT.EQ.-99: they are not measurements."""
    column = graph.column(name)
    tests = [node for node in graph.topological(_likelihood(case)) if node.op == "eq" and column in node.args]
    return [operand.key for test in tests for operand in test.args if operand.is_constant]


def _likelihood(case: Case) -> list[graph.Expr]:
    model = case.study.stated_model(case.model_name)
    return [*model.results, *model.carried.values()]
