"""The page and the styles. A template's own are kept, and only those that it lacks are added."""

import base64
import io
from dataclasses import dataclass

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.shared import Mm, Pt, RGBColor

from validate.report.word.markup import element

INK, GREY, ALARM = (RGBColor.from_string(code) for code in ("1C2126", "505A64", "A12C00"))
TABLE = "Report Table"


@dataclass(frozen=True)
class _Style:
    size: float
    before: float = 0
    after: float = 6
    bold: bool = False
    colour: RGBColor = INK
    font: str | None = None
    outline: int | None = None


_STYLES = {
    "Normal": _Style(10, font="Arial"),
    "Title": _Style(19, bold=True),
    "Subtitle": _Style(10.5, colour=GREY),
    **{f"Heading {n + 1}": _Style(size, 16 - 3 * n, bold=True, outline=n) for n, size in enumerate((14, 12, 10.5))},
    "Contents Heading": _Style(14, bold=True),
    "toc 1": _Style(9.5, 3, 0, bold=True),
    "toc 2": _Style(9.5, 0, 0),
    "Caption": _Style(9, 6),
    "Footer": _Style(8, colour=GREY),
    "Note": _Style(9, after=4),
    "Aside": _Style(9, after=3, colour=GREY),
    "Table Text": _Style(8, 1, 1),
    "Code": _Style(8, after=0, font="Courier New"),
}


def styled_document(template: str | None) -> Document:
    document = docx.Document(io.BytesIO(base64.b64decode(template)) if template else None)
    known = {style.name.lower() for style in document.styles if style.name}
    for name, wanted in _STYLES.items():
        if name.lower() in known and template:
            continue
        if name.lower() in known:  # python-docx's own, which have theme colours and borders
            _strip(document, name)
        else:
            document.styles.add_style(
                name, WD_STYLE_TYPE.PARAGRAPH, builtin=name[:3] in ("Hea", "toc", "Cap", "Tit", "Sub", "Foo")
            )
        _apply(document, name, wanted)
    if TABLE.lower() not in known:
        _add_table_style(document)
    section = document.sections[-1]
    if not template or not section.page_width:
        section.page_width, section.page_height = Mm(210), Mm(297)
        section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(20)
    return document


def _strip(document: Document, name: str) -> None:
    style = document.styles[name].element
    for child in style.xpath("w:pPr | w:rPr"):
        style.remove(child)


def _apply(document: Document, name: str, wanted: _Style) -> None:
    style = document.styles[name]
    if name != "Normal":
        style.base_style = document.styles["Normal"]
    style.font.size, style.font.bold, style.font.color.rgb, style.font.name = (
        Pt(wanted.size),
        wanted.bold,
        wanted.colour,
        wanted.font,
    )
    form = style.paragraph_format
    form.space_before, form.space_after, form.line_spacing = Pt(wanted.before), Pt(wanted.after), 1
    if wanted.outline is not None:
        form.keep_with_next = True
        style.element.pPr.append(element("outlineLvl", val=wanted.outline))


def _add_table_style(document: Document) -> None:
    rules = (
        element(side, val="single", sz=size, color=colour)
        for side, size, colour in (("top", 6, INK), ("bottom", 6, INK), ("insideH", 2, "D5D9DE"))
    )
    margins = (element(side, w=70, type="dxa") for side in ("left", "right"))
    properties = element("tblPr", element("tblBorders", *rules), element("tblCellMar", *margins))
    document.styles.add_style(TABLE, WD_STYLE_TYPE.TABLE).element.append(properties)
