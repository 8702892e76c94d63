import re

from validate.report import write_report
from validate.report.document import compose
from validate.report.document.blocks import Grid, Heading, Items, Paragraph
from validate.report.pdf import render_pdf
from validate.results.figures import Axis, Figure, Panel, Points
from validate.results.record import Item, Verdict
from validate.results.tables import Table

TYPST = r'#panic("x") *b* $y$ <l> @r \ ] = _i_'
CHECK = '[[check]]\nkind = "conditioning"\nname = "{}"\n{}\n'
LOW = "condition_number = { max = 2 }"


def changed(results, **fields):
    """With one section, which has these fields."""
    section = results.sections[0].model_copy(update=fields)
    return results.model_copy(update={"sections": [section], "checks": results.outcomes(section), "data": []})


def test_the_pdf_has_contents_page_numbers_numbered_exhibits_and_signatures(shipped_report, shipped_results, pdf_pages):
    pages = pdf_pages(shipped_report / "report.pdf")
    assert all(f"Page {n} of {len(pages)}" in page for n, page in enumerate(pages, 1))
    assert shipped_results.title in pages[0]
    assert pages[1].startswith("Contents")
    text, page = " ".join(pages), (shipped_report / "report.html").read_text("utf-8")
    for word in "Table", "Figure":
        numbers = re.findall(rf"{word} (\d+)\.", text)
        assert numbers == re.findall(rf"<strong>{word} (\d+)\.", page) == [str(n + 1) for n in range(len(numbers))]
    assert len(numbers) == len(list(shipped_report.glob("figures/*")))
    assert all(file.sha256 in text for file in shipped_results.provenance.inputs)
    assert "Name Date Signature" in text
    assert not re.search("complian|could not be drawn", text)


def test_typst_markup_stays_text(folder, pdf_pages):
    head = f"title = '{TYPST}'\ncontext.question = '{TYPST}'\nunits.TIME = '{TYPST}'\n[models.m]\nfile = 'model.ctl'\n"
    results = folder.run(CHECK.format("c", f"fail.{LOW}\nwaiver = '{TYPST}'"), head)
    first, *others = pdf_pages(write_report(results, folder.path / "report").with_suffix(".pdf"))
    assert first.count(TYPST) == 3  # title, question and waiver
    assert f"Time ({TYPST})" in " ".join(others)


def test_the_summary_keeps_to_one_page_however_much_fails(folder, pdf_pages):
    results = folder.run("".join(CHECK.format(f"check {n}", f"fail.{LOW}") for n in range(24)))
    (path := folder.path / "report.pdf").write_bytes(render_pdf(compose(results)))
    first, second, *_ = pdf_pages(path)
    assert "above the limit of 2" in first
    assert "more findings" in first
    assert second.startswith("Contents")


def test_each_criterion_is_set_against_its_result(folder):
    limits = f'fail.{LOW}\nwarn.max_correlation = {{ max = 0.9, reason = "Custom." }}\nwaiver = "Agreed."'
    body = compose(folder.run(CHECK.format("c", limits))).body
    grid = next(block for block in body if isinstance(block, Grid) and block.columns[0].title == "Criterion")
    assert "Waiver: Agreed." in grid.caption
    assert [(row[2].text, row[3].verdict) for row in grid.rows] == [("4.39", "waived"), ("0.388", "pass")]
    assert grid.rows[1][0].detail.endswith("Custom.")
    limitations = " ".join(next(block for block in body if isinstance(block, Items)).texts)
    assert all(words in limitations for words in ("under a waiver", "no external data", "omega(CL) (47.6%)"))


def test_a_partial_run_never_reads_as_a_pass(shipped_results):
    left_out = [Item(name="later", kind="npde", model="final", data="internal")]
    document = compose(changed(shipped_results).model_copy(update={"verdict": Verdict.PARTIAL, "not_run": left_out}))
    overall = [b for b in document.summary + document.body if isinstance(b, Paragraph) and "results:" in b.text]
    assert [(block.verdict, "no verdict on the model" in block.text) for block in overall] == [("partial", True)] * 2
    assert any(isinstance(block, Heading) and "left out" in block.text for block in document.body)


def test_a_label_of_several_rows_is_printed_once(shipped_results):
    columns = {"analyte": list("aaab"), "stratum": list("xxyy"), "measure": list("mmmm"), "value": [1, 2, 3, 4]}
    body = compose(changed(shipped_results, tables=[Table.of("t", "Stacked.", columns)], figures=[])).body
    (grid,) = (block for block in body if isinstance(block, Grid) and block.caption == "Stacked.")
    labels = [[cell.text * cell.height for cell in row[:3]] for row in grid.rows]
    assert labels == [["aaa", "xx", "m"], ["", "", "m"], ["", "y", "m"], ["b", "y", "m"]]


def test_the_abbreviations_are_those_in_use(shipped_results):
    body = compose(changed(shipped_results, method="The RSE, but no xSE.", tables=[], figures=[])).body
    start = next(n for n, block in enumerate(body) if isinstance(block, Heading) and block.text == "Abbreviations")
    assert ("RSE", "relative standard error") in body[start + 1].pairs
    assert {"NPDE", "SE"}.isdisjoint(dict(body[start + 1].pairs))


def test_a_wide_table_is_printed_in_parts_and_a_broken_figure_is_named(shipped_results):
    table = Table.of("wide", "Wide.", {"name": ["a"], **{f"c{n}": [float(n)] for n in range(25)}})
    figure = Figure(name="f", caption="Uneven.", panels=[Panel(x=Axis(), layers=[Points(x=[1, 2], y=[1, 2, 3])])])
    body = compose(changed(shipped_results, tables=[table], figures=[figure])).body
    parts = [block.rows[0] for block in body if isinstance(block, Grid) and block.caption.startswith("Wide.")]
    assert [row[0].text for row in parts] == ["a"] * 3
    assert [cell.text for row in parts for cell in row[1:]] == list(map(str, range(25)))
    assert any(isinstance(block, Paragraph) and block.lead == "This figure could not be drawn." for block in body)


def test_each_part_of_a_tall_figure_has_a_file_of_its_own(shipped_results):
    section = shipped_results.sections[1]
    tall = section.figures[0].model_copy(update={"panels": section.figures[0].panels * 4})
    results = shipped_results.model_copy(update={"sections": [section.model_copy(update={"figures": [tall]})]})
    stem = "bootstrap-final-internal-distributions"
    assert [picture.file for picture in compose(results).pictures][-2:] == [f"{stem}.svg", f"{stem}.part2.svg"]


def test_the_first_page_gives_numbers_and_tells_gated_models_from_compared_ones(folder):
    folder.model("base.ctl", {"(-1, 0.11) ": "0 FIX"})
    text = '[models.base]\nfile = "base.ctl"\n[[check]]\nkind = "covariate_influence"\nbase = "base"\n'
    _, facts, grid, *_ = compose(folder.run(text + CHECK.format("c", ""))).summary
    assert dict(facts.pairs)["Only compared"].startswith("base.")
    assert "base" not in dict(facts.pairs)["Gated"]
    assert [cell.text for cell in grid.rows[1][1:4]] == ["judged condition number", "4.39", "at most 1000"]


def test_no_sentence_holds_the_name_of_a_metric(folder):
    limits = "fail.max_correlation = { max = 0.1 }\nfail.judged_condition_number = false"
    document = compose(folder.run(CHECK.format("c", limits)))
    said = " ".join(str(block) for block in document.summary + document.body if isinstance(block, Paragraph | Grid))
    assert "largest absolute correlation between estimates is 0.388" in said
    assert not re.search("max_correlation|condition_number", said)
