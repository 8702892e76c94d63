"""Columns and conditions that a suite names, worked out on a data set."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.data.cells import NULLS
from pkcore.errors import InputError
from pkcore.model import graph
from pkcore.spelling import choices
from pkcore.toml_lines import Key
from validate.study.design import DERIVED
from validate.suite.source import Source


def column_named(data: pkcore.Dataset, name: str) -> str:
    """As the data spell it."""
    spellings = {column.upper(): column for column in data.columns}
    if name.upper() not in spellings:
        raise InputError(f'{data.source} has no column "{name}". {choices(name, data.columns)}')
    return spellings[name.upper()]


def raw_column(data: pkcore.Dataset, name: str) -> NDArray[Any]:
    """On every record. It may be one that the model does not list, and may be text."""
    known = {heading.upper(): values for heading, values in (*data.others.items(), *data.columns.items())}
    if name.upper() not in known:
        raise InputError(f'{data.source} has no column "{name}". {choices(name.upper(), known)}')
    return known[name.upper()]


def categories(values: NDArray[Any], labels: Mapping[str, str]) -> dict[str, Mask]:
    """Those that `labels` name come first, in its order. Values with one label are one category."""
    distinct, codes = np.unique(values, return_inverse=True)
    texts = [each if isinstance(each, str) else f"{each:.15g}" for each in distinct.tolist()]
    found: dict[str, Mask] = {}
    for text in dict.fromkeys([*labels, *texts]):
        if text in texts and (text in labels or text not in NULLS):
            label = labels.get(text, text)
            found[label] = found.get(label, False) | (codes == texts.index(text))
    return found


def expression(text: str, data: pkcore.Dataset) -> graph.Expr:
    return pkcore.parse_expression(text, lambda name: graph.column(column_named(data, name)))


def expression_values(text: str, data: pkcore.Dataset) -> Floats:
    """An expression of data items on each observation, or one of the quantities that follow from the design."""
    if (name := text.strip().upper()) in DERIVED and name not in data.columns:
        return DERIVED[name](data)
    return data.values(expression(text, data))[data.observed]


@contextmanager
def placed(source: Source, *keys: Key) -> Iterator[None]:
    """Puts an error where `keys` lead to in the suite."""
    try:
        yield
    except InputError as error:
        raise source.error(f"{'.'.join(map(str, keys))}: {error.cause}", *keys) from None


def observed_values(text: str, data: pkcore.Dataset, source: Source, *keys: Key) -> Floats:
    with placed(source, *keys):
        return expression_values(text, data)
