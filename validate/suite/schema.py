"""The keys of a suite file. Users keep these files, so every later release must read them."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from pkcore.spelling import choices

INTERNAL = "internal"  # the name of a model's own data


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class UnknownKey(ValueError):
    """Lets a validator of a whole table point at one key in it."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f'"{repeated[0]}" is listed twice. Remove one')
    return names


def _defined_as(what: str) -> Callable[[str, ValidationInfo], str]:
    def known(name: str, info: ValidationInfo) -> str:
        if info.context and name not in info.context[what]:
            raise ValueError(f'the suite has no {what} "{name}". {choices(name, info.context[what])}')
        return name

    return known


Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Text = Annotated[str, Field(pattern=r"\S")]
ModelName = Annotated[str, AfterValidator(_defined_as("model"))]
DataName = Annotated[str, AfterValidator(_defined_as("data set"))]
StrataName = Annotated[str, AfterValidator(_defined_as("strata"))]
OneOrMore = BeforeValidator(_listed)
Distinct = AfterValidator(_distinct)
Crossing = Annotated[list[StrataName], Field(min_length=1), OneOrMore, Distinct]


class ParameterSettings(Settings):
    """What the report should say of a parameter, in place of what the model shows."""

    scale: Literal["identity", "log", "log10", "logit"] | None = None  # on which the theta is estimated
    description: Text | None = None
    unit: Text | None = None
    group: Literal["structural", "covariate", "between subjects", "between occasions", "residual"] | None = None


class ModelSettings(Settings):
    file: Text
    problem: Annotated[int, Field(ge=1)] | None = None  # of a control stream that has several
    estimates: Text | None = None
    data: Text | None = None
    method: Literal["fo", "foce", "focei", "laplace", "exact"] | None = None
    log_scale: bool | None = None
    parameters: dict[Text, ParameterSettings] = {}
    psn_bootstrap: Text | None = None  # its results, or their folder


class DataSettings(Settings):
    file: Annotated[list[Text], Field(min_length=1), OneOrMore, Distinct]  # several files are merged
    rename: dict[Text, Text] = {}  # the heading for each of the model's names
    lloq: Number | None = None  # for a DV such as BLQ


class AnalyteSettings(Settings):
    """Beyond `where` and `unit`, only what the model does not show."""

    where: Text | None = None
    unit: Text | None = None
    kind: Literal["continuous", "categorical", "count", "time_to_event"] | None = None
    scale: Literal["identity", "log", "log2", "log10", "logit"] | Number | None = None  # a number: Box-Cox's lambda
    log_scale: bool | None = None
    lloq: Number | Text | None = None  # on the scale of DV
    uloq: Number | Text | None = None
    censored: Text | None = None
    values: Annotated[list[Number], Field(min_length=2)] | None = None
    previous: Text | None = None  # the column that holds the last DV
    no_event: Number | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.censored and self.lloq is None:
            raise ValueError("censored observations need their limit of quantification. Give lloq")
        if self.scale is not None and self.log_scale is not None:
            raise ValueError("give scale or log_scale, and not both")
        if isinstance(self.lloq, float) and isinstance(self.uloq, float) and self.lloq >= self.uloq:
            raise ValueError("lloq must be below uloq")
        if self.values and not all(low < high for low, high in pairwise(self.values)):
            raise ValueError("each of the values must be greater than the one before")
        kinds = {self.kind} if self.kind else {"continuous", "categorical", "count", "time_to_event"}
        for key, suited in _KEYS_OF_KINDS.items():
            if getattr(self, key) is not None and not (kinds := kinds & suited):
                raise UnknownKey(
                    key, f"{key} is for {' or '.join(sorted(suited))} observations, and the other keys are not"
                )
        return self


_KEYS_OF_KINDS = {
    **{key: {"continuous"} for key in ("scale", "lloq", "uloq")},
    "values": {"categorical"},
    "previous": {"categorical", "count"},
    "no_event": {"time_to_event"},
}


class StrataSettings(Settings):
    column: Text | None = None
    breaks: Annotated[list[float], Field(min_length=2)] | None = None
    labels: Annotated[list[Text], Distinct] | None = None
    groups: Annotated[dict[Text, Text], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.column is None) == (self.groups is None):
            raise ValueError("give either column or groups")
        if self.groups and (self.breaks or self.labels):
            raise ValueError("breaks and labels go with a column, not with groups")
        if self.breaks and not all(low < high for low, high in pairwise(self.breaks)):
            raise ValueError("each break must be greater than the one before")
        if self.labels is not None and len(self.labels) != len(self.breaks or ()) - 1:
            raise ValueError("give one label for each interval between breaks: one fewer than there are breaks")
        return self


class RegimenSettings(Settings):
    """What is left out is typical of the data."""

    dose: Positive | None = None
    per: Text | None = None  # a column, such as weight, that the dose is multiplied by
    every: Positive | None = None
    doses: Annotated[int, Field(ge=1, le=1000)] | None = None  # without this, `every` means steady state
    duration: Annotated[Number, Field(ge=0)] | None = None  # of an infusion
    compartment: Annotated[int, Field(ge=1)] | None = None
    until: Positive | None = None  # the time of the trough after a single dose


class Limit(Settings):
    """The values that are acceptable, both ends included."""

    min: Number | None = None
    max: Number | None = None
    reason: Text | None = None

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if (-math.inf if self.min is None else self.min) > (math.inf if self.max is None else self.max):
            raise ValueError("min must not be greater than max")
        return self


def _false_or_limit(value: Any) -> Any:
    """Pydantic would word a fault once for each side of the union."""
    return value if value is False else Limit.model_validate(value)


Limits = dict[str, Annotated[Limit | Literal[False], BeforeValidator(_false_or_limit)]]  # false removes a default


class CheckSettings(Settings):
    """The keys that every kind of check takes. The reader fills in `name` and `model`."""

    kind: str
    name: Text
    model: Annotated[list[ModelName], Field(min_length=1), OneOrMore, Distinct]
    data: Annotated[list[DataName], Field(min_length=1), OneOrMore, Distinct] = [INTERNAL]
    by: Annotated[list[Crossing], OneOrMore] = []  # an inner list crosses its strata
    min_subjects: Annotated[int, Field(ge=1)] = 5
    fail: Limits = {}
    warn: Limits = {}
    default_limits: bool = True
    reason: Text | None = None
    waiver: Text | None = None

    @property
    def limits(self) -> dict[Literal["fail", "warn"], Limits]:
        return {"fail": self.fail, "warn": self.warn}


class ContextSettings(Settings):
    """What the model is for, in the terms of ICH M15. The report prints it, and no verdict depends on it."""

    question: Text | None = None
    context_of_use: Text | None = None
    model_influence: Text | None = None
    consequence: Text | None = None
    model_risk: Text | None = None
    model_impact: Text | None = None
    limitations: Annotated[list[Text], OneOrMore] = []


class RunRecordSettings(Settings):
    runs: Annotated[list[Text], Field(min_length=1), OneOrMore, Distinct]  # control streams, or their folders
    parents: dict[Text, Text] = {}  # by the names of the runs
    descriptions: dict[Text, Text] = {}


class ReportSettings(Settings):
    """Each text is Markdown, or the path of a .md file."""

    introduction: Text | None = None
    discussion: Text | None = None
    conclusion: Text | None = None
    template: Text | None = None  # a Word file


class SuiteSettings(Settings):
    format_version: Literal[1] = 1
    title: Text | None = None
    seed: Annotated[int, Field(ge=0)] = 1
    warnings_fail: bool = False
    context: ContextSettings = ContextSettings()
    report: ReportSettings = ReportSettings()
    run_record: RunRecordSettings | None = None
    units: dict[Text, Text] = {}  # of data columns and parameters, for the report
    labels: dict[Text, dict[Text, Text]] = {}  # of a column's categories, by their values
    models: Annotated[dict[Text, ModelSettings], Field(min_length=1)]
    data: dict[Text, DataSettings] = {}
    analytes: dict[Text, AnalyteSettings] = {}
    strata: dict[Text, StrataSettings] = {}
    check: Annotated[list[dict[str, Any]], Field(min_length=1)]  # each is read by its kind
