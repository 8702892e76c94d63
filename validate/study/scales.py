"""The scale on which each parameter is reported. A theta that is a logarithm or a logit is undone everywhere."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.model import graph
from pkcore.model.graph import ONE, Expr

type Scale = Literal["identity", "log", "log10", "logit"]
_UNDONE = {"log": "exp({})", "log10": "10^{}", "logit": "expit({})"}
_SAYS_SO = re.compile(r"(?i:log|ln|lgt)|l[A-Z]|(?i:l(cl|v[cp\d]?|ka|q)$)")  # a name such as LOGCL


@dataclass(frozen=True, eq=False)
class Scales:
    """The last axis of `values` runs over the parameters."""

    names: list[str]  # as they are reported
    kinds: list[Scale]

    @classmethod
    def of(cls, model: pkcore.Model, declared: Mapping[str, Scale]) -> Self:
        """Of the estimated parameters."""
        thetas = theta_scales(model, declared)
        kinds = [thetas[each.index[0]] if each.kind == "theta" else "identity" for each in model.estimated]
        return cls([reported_name(each.name, kind) for each, kind in zip(model.estimated, kinds, strict=True)], kinds)

    def natural(self, values: Floats) -> Floats:
        columns = [undone(kind, values[..., k]) for k, kind in enumerate(self.kinds)]
        return np.stack(columns, axis=-1) if columns else values

    def errors(self, errors: Floats, values: Floats) -> Floats:
        """Standard errors, by the delta method."""
        natural, kinds = self.natural(values), np.array(self.kinds, str)
        slopes = {"log": natural, "log10": np.log(10) * natural, "logit": natural * (1 - natural)}
        # The curve is flat near 0 and 1, so there its slope would make a logit that is not determined look precise.
        spanned = (self.natural(values + 2 * errors) - self.natural(values - 2 * errors)) / (4 * errors.clip(1))
        slopes["logit"] = np.where(errors > 1, np.maximum(slopes["logit"], spanned), slopes["logit"])
        return np.asarray(errors * np.select([kinds == kind for kind in slopes], list(slopes.values()), 1))

    def relative_errors(self, errors: Floats, values: Floats) -> Floats:
        """In percent."""
        return np.asarray(100 * self.errors(errors, values) / abs(self.natural(values)))

    def shifts(self, values: Floats, origin: Floats) -> Floats:
        """In percent."""
        changes = self.natural(values) - self.natural(origin)
        return np.where(changes == 0, 0, 100 * changes / abs(self.natural(origin)))

    def columns(self, values: Floats) -> dict[str, Floats]:
        """Rows of estimates, as the columns of a table."""
        return dict(zip(self.names, self.natural(values).T, strict=True))


def undone(scale: Scale, values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        match scale:
            case "log" | "log10":
                return np.asarray((np.e if scale == "log" else 10.0) ** values)
            case "logit":
                return np.asarray(1 / (1 + np.exp(-values)))
    return values


def written(scale: Scale, name: str) -> str:
    return _UNDONE.get(scale, "{}").format(name)


def reported_name(name: str, scale: Scale) -> str:
    return written(scale, name) if _SAYS_SO.match(name) or re.fullmatch(r"THETA\d+", name) else name


def theta_scales(model: pkcore.Model, declared: Mapping[str, Scale]) -> list[Scale]:
    uses = Uses(model)
    return [declared.get(theta.name) or uses.scale(graph.theta(k)) for k, theta in enumerate(model.thetas)]


class Uses:
    """Where the values of a model's graph go."""

    def __init__(self, model: pkcore.Model) -> None:
        self._users = defaultdict[Expr, list[Expr]](list)
        for node in graph.topological([*model.results, *model.carried.values()]):
            for argument in dict.fromkeys(node.args):
                self._users[argument].append(node)

    def scale(self, leaf: Expr) -> Scale:
        """That of a theta or an eta which is only ever a term of one kind of exponent."""
        scales = {self._scale(leaf, end, sign) for end, sign in self.ends(leaf)}
        return scales.pop() if len(scales) == 1 else "identity"

    def ends(self, leaf: Expr) -> set[tuple[Expr, int]]:
        """The first nodes that do more than add it to something or choose it, each with its sign there."""
        ends, front, seen = set[tuple[Expr, int]](), [(leaf, 1)], set[tuple[Expr, int]]()
        while front:
            node, sign = front.pop()
            for user in self._users[node]:
                is_negated = user.op == "neg" or (user.op == "sub" and user.args[1] is node)
                step = user, -sign if is_negated else sign
                # An indicator of the occasion only chooses an eta.
                is_chosen = user.op == "select" or (user.op == "mul" and leaf.op == "eta" and _is_data(user, node))
                if not (is_chosen or user.op in ("add", "sub", "neg")):
                    ends.add(step)
                elif step not in seen:
                    seen.add(step)
                    front.append(step)
            ends |= set() if self._users[node] else {(node, sign)}
        return ends

    def _scale(self, leaf: Expr, end: Expr, sign: int) -> Scale:
        if end.op == "pow" and end.args[0] is graph.constant(10):
            return "log10" if sign > 0 else "identity"
        if end.op != "exp":
            return "identity"
        sums = [user for user in self._users[end] if user.op == "add" and ONE in user.args]
        quotients = [user for each in sums for user in self._users[each] if user.op == "div" and user.args[1] is each]
        if not quotients:
            return "log" if sign > 0 else "identity"
        # One of several terms is a log odds ratio, and no probability.
        terms = [each for each in graph.leaves([end], "theta") if any(end is other for other, _ in self.ends(each))]
        rises = all((end in graph.topological(each.args[:1])) == (sign > 0) for each in quotients)
        return "logit" if rises and (leaf.op == "eta" or terms == [leaf]) else "identity"


def _is_data(product: Expr, factor: Expr) -> bool:
    return not graph.leaves([each for each in product.args if each is not factor], "theta", "eta", "amount")
