"""Columns and conditions that a suite names, worked out on a data set."""

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.model import graph
from validate.suite.source import Key, Source
from validate.wording import suggestion


def observed_values(text: str, data: pkcore.Dataset, source: Source, *keys: Key) -> Floats:
    """An expression of data items on each observation. `keys` lead to where the suite states it."""
    names = {name.upper(): name for name in data.columns}

    def resolve(name: str) -> graph.Expr:
        if name.upper() not in names:
            raise InputError(f'{data.source} has no column "{name}". {suggestion(name, data.columns)}')
        return graph.column(names[name.upper()])

    try:
        return data.values(pkcore.parse_expression(text, resolve))[data.observed]
    except InputError as error:
        raise source.error(f"{'.'.join(map(str, keys))}: {error.cause}", *keys) from None
