"""The order of the report, which follows that of a model analysis report in ICH M15."""

from collections.abc import Iterator

from validate.report import phrases
from validate.report.document import layouts, materials, plan
from validate.report.document.abbreviations import abbreviations
from validate.report.document.blocks import (
    Block,
    Column,
    Document,
    Facts,
    Grid,
    GridCell,
    Heading,
    Items,
    Paragraph,
    Signatures,
    Verbatim,
    numbered,
    numbers_of,
)
from validate.report.document.exhibits import Exhibits
from validate.report.document.findings import details, findings
from validate.report.document.limitations import limitations
from validate.report.document.markdown import from_markdown
from validate.report.document.summary import summary
from validate.report.document.topics import Topic, gated, topics_of
from validate.results.record import Context, Provenance, Results
from validate.wording import listed, number

_CONTEXT = {
    "question": "Question of interest",
    "context_of_use": "Context of use",
    "model_influence": "Model influence",
    "consequence": "Consequence of a wrong decision",
    "model_risk": "Model risk",
    "model_impact": "Model impact",
}


def compose(results: Results) -> Document:
    topics, provenance = topics_of(results), results.provenance
    first = list(summary(results, topics))
    exhibits = Exhibits(results)
    blocks = [*first, *_body(results, topics, exhibits), *_further_results(results, topics, exhibits)]
    blocks = list(numbered([*blocks, *_sources(blocks, topics), *_appendices(results)]))
    footer = f"pkvalid {provenance.versions.get('pkvalid', '')}, {provenance.started}"
    if provenance.inputs:
        footer += f", suite {provenance.inputs[0].sha256[:12]}"
    return Document(
        title=results.title,
        subtitle=f"Model evaluation report, {provenance.started[:10]}",
        started=provenance.started,
        footer=footer,
        verdict=results.verdict,
        summary=blocks[: len(first)],
        body=blocks[len(first) :],
        numbers=numbers_of(blocks),
    )


def _body(results: Results, topics: list[Topic], exhibits: Exhibits) -> Iterator[Block]:
    yield Heading("Introduction")
    yield from _context(results.context)
    yield from from_markdown(results.narrative.introduction)
    yield Heading("Data")
    yield from materials.data_sets(results, exhibits)
    if results.run_record:
        yield Heading("Run record")
        yield layouts.run_record(results.run_record, results.run_record.caption)
    for model in gated(results):
        yield Heading(f"Model {model.name}")
        yield from materials.model(model, exhibits)
    if figures := list(materials.diagnostics(gated(results), exhibits, key=True)):
        yield from (Heading("Random effects and covariates"), *figures)
    if topics:
        yield Heading("Results")
        yield from (block for topic in topics for block in findings(topic, exhibits))
    if results.narrative.discussion:
        yield from (Heading("Discussion"), *from_markdown(results.narrative.discussion))
    yield Heading("Limitations")
    yield Items(list(limitations(results)))
    yield from _conclusion(results)


def _further_results(results: Results, topics: list[Topic], exhibits: Exhibits) -> Iterator[Block]:
    if topics:
        yield from (Heading("Methods", appendix=True), *plan.methods(topics, _references(topics)))
        yield from (Heading("Criteria and results", appendix=True), *plan.criteria(topics))
        yield Heading("Each check in full", appendix=True)
        yield from (block for topic in topics for block in details(topic, exhibits))
    if further := list(materials.diagnostics(gated(results), exhibits, key=False)):
        yield from (Heading("Further diagnostics", appendix=True), *further)
    for model in (model for model in results.models if model not in gated(results)):
        yield Heading(f"Model {model.name}, which was only compared", appendix=True)
        yield from (*materials.model(model, exhibits), *materials.diagnostics([model], exhibits, key=False))


def _references(topics: list[Topic]) -> list[str]:
    return list(dict.fromkeys(source for topic in topics for source in topic.check.references))


def _sources(blocks: list[Block], topics: list[Topic]) -> Iterator[Block]:
    if references := _references(topics):
        yield from (Heading("References", appendix=True), Items(references, numbered=True))
    if used := abbreviations(blocks):
        yield from (Heading("Abbreviations", appendix=True), Facts(used))


def _context(context: Context) -> Iterator[Block]:
    stated = [(label, text) for field, label in _CONTEXT.items() if (text := getattr(context, field))]
    if stated:
        yield Paragraph("The suite states the following, under the headings of the assessment table of ICH M15.")
        yield Facts(stated)
    if missing := [label.lower() for field, label in _CONTEXT.items() if not getattr(context, field)]:
        yield Paragraph(f"The suite does not state the {listed(missing, last=' or ')}.", style="note")


def _conclusion(results: Results) -> Iterator[Block]:
    yield Heading("Conclusion and approval")
    yield Paragraph(phrases.overall(results), verdict=results.verdict)
    if len(verdicts := phrases.by_model(results)) > 1 and not results.not_run:
        yield Facts([(f"Model {name}", text) for name, text in verdicts.items()])
    yield from from_markdown(results.narrative.conclusion)
    yield Paragraph(
        "The verdict compares the results with the criteria, and no more. Whether a model suits its context of use "
        "is for those who sign below to judge."
    )
    yield Signatures(["Author", "Reviewer", "Approver"], ["Name", "Date", "Signature"])


def _appendices(results: Results) -> Iterator[Block]:
    yield Heading("Traceability", appendix=True)
    yield from _traceability(results.provenance)
    if results.not_run:
        yield Heading("Results left out of this run", appendix=True)
        yield Items([f"{item.name}: {item.place}." for item in results.not_run])
    yield Heading("The suite", appendix=True)
    yield Verbatim(results.provenance.suite_text)
    for model in results.models:
        yield Heading(f"The code of model {model.name}", appendix=True)
        yield Verbatim(model.text)


def _traceability(provenance: Provenance) -> Iterator[Block]:
    yield Facts(
        [
            ("Started", provenance.started),
            ("Computing time", f"{number(provenance.seconds)} s"),
            ("Command", provenance.command),
            ("Seed", str(provenance.seed)),
            ("Platform", provenance.platform),
            ("Versions", ", ".join(f"{name} {version}" for name, version in provenance.versions.items())),
        ]
    )
    rows = [
        [GridCell(file.role), GridCell(file.path), GridCell(file.sha256, style="code")] for file in provenance.inputs
    ]
    columns = [Column("Role"), Column("File", wide=True), Column("SHA-256")]
    yield Grid("The input files. Paths are relative to the suite.", columns, rows)
