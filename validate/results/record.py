"""The layout of results.json. It holds all that a report shows."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Literal

from validate.results.base import Stored
from validate.results.figures import Figure
from validate.results.tables import Table

WHOLE = "all"  # how tables show the whole data set among its strata


class Verdict(StrEnum):
    """From the worst to the best. Only a whole run can be partial."""

    PARTIAL = "partial"
    FAIL = "fail"
    ERROR = "error"
    WAIVED = "waived"
    WARN = "warn"
    PASS = "pass"
    SKIPPED = "skipped"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index)


class Application(Stored):
    """A check, as applied to one model and one data set."""

    name: str
    kind: str
    model: str
    data: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.model, self.data


class Item(Application):
    """What gets one verdict."""

    analyte: str | None = None  # None: the only one, or all of them where the check is not on observations
    stratum: str | None = None  # None: the whole data set

    @property
    def identity(self) -> tuple[str | None, ...]:
        return *self.key, self.analyte, self.stratum

    @property
    def label(self) -> str:
        return f"{self.name}[{'-'.join(filter(None, [self.model, self.data, self.analyte, self.stratum]))}]"

    @property
    def place(self) -> str:
        analyte = f", for {self.analyte}" if self.analyte else ""
        stratum = f"in stratum {self.stratum}" if self.stratum else "over all subjects"
        return f"model {self.model} on {self.data} data{analyte}, {stratum}"


class Expected(Stored):
    """The median of a metric in data simulated from the model, and the range that holds 95% of them."""

    low: float
    median: float
    high: float
    p_adjusted: float | None = None  # of the observed value, if it is tested; p_global is the least of these
    chance_low: float | None = None  # only a value below this, or above chance_high, would be beyond chance
    chance_high: float | None = None  # None: no value on that side would be


class Criterion(Stored):
    level: Literal["fail", "warn"]
    metric: str
    min: float | None = None
    max: float | None = None
    significance: float | None = None  # if given, a value outside counts only if its adjusted p-value is below this
    reason: str | None = None
    default: bool = False  # set by the kind of check, not by the suite

    def excludes(self, value: float) -> bool:
        return (self.min is not None and value < self.min) or (self.max is not None and value > self.max)


class Outcome(Item):
    verdict: Verdict
    message: str = ""  # why the verdict is not a pass
    cause: str | None = None  # where and how the model departs from the data; the message ends with it
    metrics: dict[str, float] = {}  # without those that could not be computed
    expected: dict[str, Expected] = {}
    breached: list[Criterion] = []
    n_subjects: int
    n_observations: int
    notes: list[str] = []

    @property
    def sentence(self) -> str:
        return f'{self.message} This is check "{self.name}" of {self.place}.'


class Reservation(Stored):
    """A fact about a model that no limit measures. With any, the overall verdict is a warning at best."""

    model: str
    text: str


class MetricDescription(Stored):
    label: str
    unit: str = ""


class Section(Application):
    """What the outcomes of one check, model and data set share."""

    title: str
    question: str
    method: str
    is_predictive: bool = False  # it sets observations against simulations
    references: list[str] = []
    settings: dict[str, Any]
    metrics: dict[str, MetricDescription]
    criteria: list[Criterion]
    reason: str | None = None
    waiver: str | None = None
    reservations: list[Reservation] = []  # about the models that it draws on
    remarks: list[str] = []  # for the first page: where another method than the model's own has stood in
    tables: list[Table] = []
    figures: list[Figure] = []


class Branch(Stored):
    formula: str  # plain text, in which _{...} is a subscript and ^{...} a superscript
    condition: str = ""  # such as "if WT < 5" or "otherwise"


class Equation(Stored):
    part: Literal["parameters", "system", "observation"]
    name: str
    branches: list[Branch]


class ModelSummary(Stored):
    name: str
    title: str
    file: str
    text: str
    estimates_file: str | None = None
    status: str | None = None  # None: the model was not set against its own data
    message: str = ""
    ofv: float | None = None
    method: str | None = None  # of estimation, in words
    equations: list[Equation] = []
    tables: list[Table] = []
    figures: list[Figure] = []
    diagnostics: list[Figure] = []  # of the etas and the residuals, against each other and the covariates
    notes: list[str] = []


class Endpoint(Stored):
    name: str | None  # as the outcomes have it for their analyte
    description: str


class DataSummary(Stored):
    """A data set as one model reads it."""

    name: str
    model: str
    files: list[str]
    n_subjects: int
    n_records: int
    n_observations: int
    endpoints: list[Endpoint] = []
    exclusions: dict[str, int] = {}  # records that each filter removed
    tables: list[Table] = []
    figures: list[Figure] = []
    notes: list[str] = []


class InputFile(Stored):
    role: Literal["suite", "model", "estimates", "data", "check", "run", "report"]
    path: str  # relative to the suite's folder
    sha256: str


class Provenance(Stored):
    started: str  # ISO 8601, in UTC
    seconds: float
    command: str
    seed: int
    platform: str
    versions: dict[str, str]
    inputs: list[InputFile]
    suite_text: str


class Context(Stored):
    """What the model is for, as the suite states it."""

    question: str | None = None
    context_of_use: str | None = None
    model_influence: str | None = None
    consequence: str | None = None
    model_risk: str | None = None
    model_impact: str | None = None
    limitations: list[str] = []


class Narrative(Stored):
    """The user's own text, in Markdown."""

    introduction: str | None = None
    discussion: str | None = None
    conclusion: str | None = None
    template: str | None = None  # a Word file, in Base64


class Results(Stored):
    format_version: Literal[1] = 1
    title: str
    verdict: Verdict
    provenance: Provenance
    checks: list[Outcome]
    not_run: list[Item] = []
    reservations: list[Reservation] = []  # those of all sections
    warnings_fail: bool = False  # whether what would be a warning is a failure
    context: Context = Context()
    narrative: Narrative = Narrative()
    run_record: Table | None = None
    units: dict[str, str] = {}  # by the name of a data column, variable or parameter
    models: list[ModelSummary] = []
    data: list[DataSummary] = []
    sections: list[Section] = []

    def verdict_on(self, model: str) -> Verdict:
        outcomes = [outcome for outcome in self.checks if outcome.model == model]
        return overall(outcomes, [each for each in self.reservations if each.model == model], self.warnings_fail)

    def outcomes(self, section: Section) -> list[Outcome]:
        return [outcome for outcome in self.checks if outcome.key == section.key]


def overall(outcomes: Iterable[Outcome], reservations: Sequence[Reservation], warnings_fail: bool) -> Verdict:
    at_best = [Verdict.FAIL if warnings_fail else Verdict.WARN] if reservations else []
    return worst([*(outcome.verdict for outcome in outcomes), *at_best])
