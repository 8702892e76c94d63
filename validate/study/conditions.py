"""Columns and conditions that a suite names, worked out on a data set."""

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.model import graph
from validate.suite.source import Key, Source
from validate.wording import suggestion


def expression_values(text: str, data: pkcore.Dataset) -> Floats:
    """An expression of data items on each observation."""
    names = {name.upper(): name for name in data.columns}

    def resolve(name: str) -> graph.Expr:
        if name.upper() not in names:
            raise InputError(f'{data.source} has no column "{name}". {suggestion(name, data.columns)}')
        return graph.column(names[name.upper()])

    return data.values(pkcore.parse_expression(text, resolve))[data.observed]


def observed_values(text: str, data: pkcore.Dataset, source: Source, *keys: Key) -> Floats:
    """The same, with any error placed where `keys` lead to in the suite."""
    try:
        return expression_values(text, data)
    except InputError as error:
        raise source.error(f"{'.'.join(map(str, keys))}: {error.cause}", *keys) from None
