import re
import zipfile

import docx
import pytest
from docx.shared import Pt

from pkcore.errors import InputError
from validate.report import write_report
from validate.report.document import compose
from validate.report.document.blocks import Grid

CHECK = '[[check]]\nkind = "conditioning"\n'
HOSTILE = "<script>x</script> #panic() {{ 7*7 }} =cmd()"


def markup(folder):
    return zipfile.ZipFile(folder / "report.docx").read("word/document.xml").decode()


def test_it_has_real_headings_captions_references_and_tables(shipped_report, shipped_results):
    word, text, document = (
        docx.Document(shipped_report / "report.docx"),
        markup(shipped_report),
        compose(shipped_results),
    )
    headings = [each.text.strip() for each in word.paragraphs if each.style.name == "Heading 1"]
    assert headings[:2] == ["1  Introduction", "2  Data"]
    grids = [block for block in document.summary + document.body if isinstance(block, Grid)]
    assert text.count("SEQ Table") == len(grids) == len(word.tables) - 1  # the signatures have no caption
    assert text.count("SEQ Figure") == len(document.pictures) == len(word.inline_shapes)
    targets = set(re.findall(r"REF (\w+)", text)) | set(re.findall(r'w:anchor="(\w+)"', text))
    assert set() < targets <= set(re.findall(r'bookmarkStart w:id="\d+" w:name="(\w+)"', text))
    parameters = next(each for each in word.tables if each.cell(0, 0).text == "Parameter")
    assert parameters.cell(2, 1).text == "0.00470"


def test_the_users_markdown_is_in_all_three_and_stays_text(folder, pdf_pages):
    (folder.path / "intro.md").write_text(f"# Aims\n\nA **bold** {HOSTILE}\n\n- ![plot](/etc/passwd)\x07\n")
    results = folder.run(
        f'[report]\nintroduction = "intro.md"\ndiscussion = "Fair."\nconclusion = "*Fit* to use."\n{CHECK}'
    )
    page = write_report(results, folder.path / "report")
    word = docx.Document(page.with_suffix(".docx"))
    for text in " ".join(pdf_pages(page.with_suffix(".pdf"))), " ".join(each.text for each in word.paragraphs):
        assert all(
            words in text for words in ("Aims", f"A bold {HOSTILE}", "plot (/etc/passwd)", "Fair.", "Fit to use.")
        )
    assert "<strong>bold</strong> &lt;script&gt;x&lt;/script&gt; #panic() {{ 7*7 }}" in page.read_text("utf-8")
    assert "intro.md" in [file.path for file in results.provenance.inputs]


def test_a_template_gives_its_styles_cover_and_header(folder):
    template = docx.Document()
    template.styles["Heading 1"].font.size, template.sections[0].header.paragraphs[0].text = Pt(21), "Sponsor"
    template.styles["Caption"].delete()
    template.add_paragraph("Cover")
    template.save(folder.path / "ours.docx")
    results = folder.run(f'[report]\ntemplate = "ours.docx"\n{CHECK}')
    word = docx.Document(write_report(results, folder.path / "report").with_suffix(".docx"))
    assert (word.paragraphs[0].text, word.sections[0].header.paragraphs[0].text) == ("Cover", "Sponsor")
    assert (word.styles["Heading 1"].font.size, word.styles["Caption"].font.size) == (Pt(21), Pt(9))


def test_a_template_that_is_no_word_file_is_refused_before_any_work(folder):
    with pytest.raises(InputError, match="not a Word document"):
        folder.run(f'[report]\ntemplate = "data.csv"\n{CHECK}')
