from collections import defaultdict

import pytest

from pkcore.formats.nonmem import read_control_stream
from pkcore.model.graph import evaluate

DATA = "$PROBLEM test\n$INPUT ID TIME AMT DV CMT PCMT EVID WT OCC\n$DATA data.csv\n"
VALUES = "$THETA 2 3 5\n$OMEGA 0.1 0.2\n$SIGMA 0.3\n"


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("streams") / "run.ctl"

    def read(text):
        path.write_bytes(text.encode())
        return read_control_stream(path)

    return read


@pytest.fixture(scope="session")
def pred(read):
    """A model from $PRED code, which begins on line 5."""

    def pred(code="", after="", values=VALUES, y="Y = EPS(1)"):
        return read(f"{DATA}$PRED\n{code}\n{y}\n{values}\n{after}")

    return pred


@pytest.fixture(scope="session")
def predpp(read):
    """A model from $PK code, which begins on line 6."""

    def predpp(subroutines, code, after="", error="Y = F + EPS(1)"):
        return read(f"{DATA}$SUBROUTINES {subroutines}\n$PK\n{code}\n{after}\n$ERROR\n{error}\n{VALUES}")

    return predpp


@pytest.fixture(scope="session")
def walk():
    """The value of an expression, or a named variable, on each of a subject's records.

    A record maps column names, and kinds of leaf, to values. Whatever is not given is zero.
    """

    def walk(model, target, *records, **everywhere):
        estimates = vars(model.estimates)
        results, carried = [], defaultdict(float)
        for position, record in enumerate(records or [{}]):
            given = {"NEWIND": 2 if position else 1, "previous": carried, **estimates, **everywhere, **record}

            def value_of(node, given=given):
                if node.op == "column" or node.key is None:
                    return given.get(node.key or node.op, 0.0)
                assert node.op != "previous" or node.key in model.carried
                return given[node.op][node.key] if node.op in given else 0.0

            results.append(evaluate(model.variables[target] if isinstance(target, str) else target, value_of))
            carried = {name: evaluate(value, value_of) for name, value in model.carried.items()}
        return [result if getattr(result, "ndim", 0) else float(result) for result in results]

    return walk
