"""The sections of the results, gathered by check."""

from dataclasses import dataclass

from validate.results.record import Outcome, Results, Section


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
        return title if name == self.check.kind else f"{title}: {name}"

    def of(self, section: Section) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.key == section.key]


def topics_of(results: Results) -> list[Topic]:
    grouped: dict[str, list[Section]] = {}
    for section in results.sections:
        same = section.model_dump_json(include={"name", "kind", "method", "criteria", "reason", "waiver"})
        grouped.setdefault(same, []).append(section)
    return [
        Topic(f"check-{index}", sections, [outcome for section in sections for outcome in results.outcomes(section)])
        for index, sections in enumerate(grouped.values(), 1)
    ]
