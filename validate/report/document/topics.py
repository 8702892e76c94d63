"""The sections of the results, gathered by check."""

from dataclasses import dataclass

from validate.results.record import ModelSummary, Outcome, Results, Section


@dataclass(frozen=True)
class Topic:
    """One check of the suite, on all its models and data sets."""

    anchor: str
    sections: list[Section]
    outcomes: list[Outcome]

    @property
    def check(self) -> Section:
        return self.sections[0]

    @property
    def title(self) -> str:
        title, name = self.check.title, self.check.name
        if title.casefold() in name.casefold():
            return name[0].upper() + name[1:]
        kind = self.check.kind
        return title if name == kind else f"{title}: {name.removeprefix(kind).lstrip(' -').removeprefix('of ')}"

    def place(self, section: Section) -> str:
        """What tells it from the check's other sections."""
        several_models = any(other.model != section.model for other in self.sections)
        return (f"model {section.model} on " * several_models + f"{section.data} data") * (len(self.sections) > 1)

    def of(self, section: Section) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.key == section.key]


def gated(results: Results) -> list[ModelSummary]:
    """The models that the verdict is on. A check may compare these with others."""
    names = {item.model for item in (*results.checks, *results.not_run)}
    return [model for model in results.models if model.name in names]


def topics_of(results: Results) -> list[Topic]:
    grouped: dict[str, list[Section]] = {}
    for section in results.sections:
        same = section.model_dump_json(include={"name", "kind", "method", "criteria", "reason", "waiver"})
        grouped.setdefault(same, []).append(section)
    return [
        Topic(f"check-{index}", sections, [outcome for section in sections for outcome in results.outcomes(section)])
        for index, sections in enumerate(grouped.values(), 1)
    ]
