"""The sections of the results, gathered by check."""

from dataclasses import dataclass

from validate.results.figures import Figure
from validate.results.record import ModelSummary, Outcome, Results, Section, Verdict, worst

_MOST_FIGURES = 4  # of one check in the body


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
        if name == self.check.kind:
            return title
        if self.check.kind in (words := name.split()):
            title = " ".join(title.lower() if word == self.check.kind else word for word in words)
            return title[0].upper() + title[1:]
        return f"{title}: {name}"

    def figures(self, section: Section) -> tuple[list[Figure], list[Figure]]:
        """Those for the body, and those for an appendix. Of too many, the body gets those of the worst results."""

        def rank(own: Section, figure: Figure) -> tuple[int, int]:
            verdict = worst(each.verdict for each in self.of(own) if figure.analyte in (None, each.analyte))
            return [each.name for each in own.figures].index(figure.name), list(Verdict).index(verdict)

        keys = [(rank(own, figure), id(figure)) for own in self.sections for figure in own.figures if figure.key]
        shown = {key for _, key in sorted(keys, key=lambda entry: entry[0])[:_MOST_FIGURES]}
        return [each for each in section.figures if id(each) in shown], [
            each for each in section.figures if id(each) not in shown
        ]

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
