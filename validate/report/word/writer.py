"""Sets the blocks of a document in Word."""

import io
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache

import numpy as np
from docx.enum.text import WD_TAB_ALIGNMENT
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.table import Table, _Cell
from docx.text.paragraph import Paragraph

from validate.report.document import blocks
from validate.report.word import markup
from validate.report.word.markup import add_field, add_text, element
from validate.report.word.styles import ALARM, GREY, TABLE, styled_document
from validate.results.record import Verdict

_COLOURS = {Verdict.PASS: "005A41", Verdict.FAIL: str(ALARM), Verdict.ERROR: str(ALARM), Verdict.SKIPPED: str(GREY)}
_LONGEST = 45  # characters that a column would like to have on a line


def render_docx(document: blocks.Document, images: Callable[[], Sequence[bytes]], template: str | None) -> bytes:
    """`images` gives the pictures as PNG, and is called last. What a template holds, such as a cover, comes first."""
    writer = _Writer(document, template)
    writer.write(images)
    writer.word.save(file := io.BytesIO())
    return file.getvalue()


class _Writer:
    def __init__(self, document: blocks.Document, template: str | None) -> None:
        self.document, self.word, self._bookmarks = document, styled_document(template), markup.Bookmarks()
        section = self.word.sections[-1]
        self._width = Emu((section.page_width or 0) - (section.left_margin or 0) - (section.right_margin or 0))
        self._style = cache(
            lambda name: next(each.style_id for each in self.word.styles if (each.name or "").lower() == name.lower())
        )
        self._frames: list[Paragraph] = []  # for the pictures

    def write(self, images: Callable[[], Sequence[bytes]]) -> None:
        document, has_cover = self.document, any(each.text.strip() for each in self.word.paragraphs)
        self._paragraph("Subtitle", document.subtitle).paragraph_format.page_break_before = has_cover
        self._paragraph("Title", document.title)
        for block in document.summary:
            self._block(block)
        self._contents()
        for block in document.body:
            self._block(block)
        self._footer()
        properties, started = self.word.core_properties, datetime.fromisoformat(document.started)
        properties.title, properties.author, properties.comments = markup.clean(document.title)[:255], "", ""
        properties.created = properties.modified = started
        for frame, picture, image in zip(self._frames, document.pictures, images(), strict=True):
            shape = frame.add_run().add_picture(io.BytesIO(image), width=min(self._width, Mm(170)))
            shape._inline.docPr.set("descr", markup.clean(picture.caption))

    def _paragraph(self, style: str, text: str = "") -> Paragraph:
        paragraph = self.word.add_paragraph()
        paragraph._p.style = self._style(style)
        if text:
            add_text(paragraph, text)
        return paragraph

    def _contents(self) -> None:
        """The pages are known only once Word updates the fields."""
        self._paragraph("Contents Heading", "Contents").paragraph_format.page_break_before = True
        listed = [
            each
            for each in self.document.body
            if isinstance(each, blocks.Heading) and each.level < 3 - each.number.startswith("A")
        ]
        for heading in listed:
            paragraph = self._paragraph(f"toc {heading.level}")
            if heading is listed[0]:
                markup.begin_field(paragraph, 'TOC \\o "1-2" \\h \\z')
            markup.add_link(paragraph, heading.anchor, f"{heading.number}  {heading.text}")
            paragraph.paragraph_format.tab_stops.add_tab_stop(self._width, WD_TAB_ALIGNMENT.RIGHT)
            add_text(paragraph, "\t")
            add_field(paragraph, f"PAGEREF {markup.bookmark_name(heading.anchor)} \\h", "")
        markup.end_field(paragraph)

    def _footer(self) -> None:
        footer = self.word.sections[-1].footer
        has_own = any(each.text for each in footer.paragraphs)
        paragraph = footer.add_paragraph() if has_own or not footer.paragraphs else footer.paragraphs[0]
        paragraph._p.style = self._style("Footer")
        paragraph.paragraph_format.tab_stops.add_tab_stop(self._width, WD_TAB_ALIGNMENT.RIGHT)
        add_text(paragraph, f"{self.document.footer}, overall verdict: {self.document.verdict}\tPage ")
        add_field(paragraph, "PAGE", "1")

    def _block(self, block: blocks.Block) -> None:
        match block:
            case blocks.Heading():
                paragraph = self._paragraph(f"Heading {block.level}", block.number)
                paragraph.paragraph_format.page_break_before = block.number == "A1" or None
                self._bookmarks.enclose(paragraph, block.anchor)
                add_text(paragraph, f"  {block.text}  ")
                _badge(paragraph, block.verdict)
            case blocks.Paragraph():
                paragraph = self._paragraph("Normal" if block.style == "plain" else block.style)
                _badge(paragraph, block.verdict)
                self._spans(paragraph, [("strong", f"{block.lead} " * bool(block.lead)), ("", block.text)])
            case blocks.Prose():
                self._spans(self._item(block.depth, block.marker), block.spans)
            case blocks.Items():
                for number, text in enumerate(block.texts, 1):
                    add_text(self._item(1, f"[{number}]" if block.numbered else "•"), text)
            case blocks.Facts():
                for name, text in block.pairs:
                    self._spans(self._item(4, "", "Note"), [("strong", f"{name}\t"), ("", text)])
            case blocks.Grid():
                self._caption(block, keep=True)
                self._table(block)
            case blocks.Picture():
                self._frames.append(frame := self._paragraph("Normal"))
                frame.paragraph_format.keep_with_next = True
                self._caption(block, keep=False)
            case blocks.Equations():
                for line in block.lines:
                    spans = [*line.name, ("", " = " if line.name else "\t"), *line.value, ("", "    "), *line.condition]
                    self._spans(self._item(1, ""), spans)
            case blocks.Verbatim():
                self._paragraph("Code", block.text)
            case blocks.Signatures():
                rows = [[blocks.GridCell(role, " "), *[blocks.GridCell()] * len(block.fields)] for role in block.roles]
                self._table(blocks.Grid("", [blocks.Column(title, wide=True) for title in ("", *block.fields)], rows))

    def _item(self, depth: int, marker: str, style: str = "Normal") -> Paragraph:
        """A marker, or the name of a fact, hangs in the indent."""
        paragraph = self._paragraph(style, f"{marker}\t" * bool(marker))
        form = paragraph.paragraph_format
        form.left_indent, form.first_line_indent = Mm(7 * depth), Mm(-7 * (depth if style == "Note" else bool(marker)))
        return paragraph

    def _spans(self, paragraph: Paragraph, spans: Sequence[blocks.Span]) -> None:
        for kind, text in (span for span in spans if span[1]):
            if kind == "reference":
                add_field(
                    paragraph, f"REF {markup.bookmark_name(text)} \\h \\* CHARFORMAT", self.document.numbers[text]
                )
            elif kind:
                font = add_text(paragraph, text).font
                attribute = {
                    "sub": "subscript",
                    "sup": "superscript",
                    "strong": "bold",
                    "em": "italic",
                    "code": "name",
                }[kind]
                setattr(font, attribute, "Courier New" if kind == "code" else True)
            else:
                add_text(paragraph, text)

    def _caption(self, block: blocks.Grid | blocks.Picture, keep: bool) -> None:
        if block.number:
            (word, number), paragraph = block.number.split(), self._paragraph("Caption")
            paragraph.paragraph_format.keep_with_next = keep
            add_text(paragraph, f"{word} ")
            add_field(paragraph, f"SEQ {word} \\* ARABIC", number)
            self._bookmarks.enclose(paragraph, block.anchor)
            add_text(paragraph, f". {block.caption}")

    def _table(self, grid: blocks.Grid) -> None:
        table = self.word.add_table(0, len(grid.columns))
        table._tbl.tblStyle_val, table.autofit = self._style(TABLE), False
        widths = _widths(grid, self._width)
        for column, width in zip(table.columns, widths, strict=True):
            column.width = Emu(width)
        head = [blocks.GridCell(column.title, style="group") for column in grid.columns]
        for row in (head, *grid.rows):
            properties = element("trPr", element("cantSplit"), *[element("tblHeader")] * (row is head))
            is_kept = row is head or (len(grid.rows) <= 12 and row is not grid.rows[-1]) or row[0].width > 1
            table._tbl.append(element("tr", properties, *self._cells(table, grid, row, widths, is_kept)))
        self._paragraph("Table Text")

    def _cells(
        self, table: Table, grid: blocks.Grid, row: list[blocks.GridCell], widths: list[int], is_kept: bool
    ) -> Iterator[object]:
        for k, (cell, column) in enumerate(zip(row, grid.columns, strict=True)):
            if k and row[0].width > 1:
                return
            properties = [element("tcW", w=Emu(sum(widths[k : k + cell.width])).twips, type="dxa")]
            properties += [element("gridSpan", val=cell.width)] if cell.width > 1 else []
            properties += [element("vMerge", val="restart" if cell.height else "continue")] if cell.height != 1 else []
            properties += [element("shd", val="clear", fill="F4F6F8")] if cell.style == "group" else []
            form = [element("pStyle", val=self._style("Table Text"))]
            form += [element("keepNext")] if is_kept else []
            form += [element("jc", val="right")] if column.numeric else []
            made = element("tc", element("tcPr", *properties), inner := element("p", element("pPr", *form)))
            _fill(Paragraph(inner, _Cell(made, table)), cell)
            yield made


def _fill(paragraph: Paragraph, cell: blocks.GridCell) -> None:
    _badge(paragraph, cell.verdict)
    if cell.link:
        markup.add_link(paragraph, cell.link, cell.text)
    elif cell.style == "plain":
        add_text(paragraph, cell.text)
    else:
        font = add_text(paragraph, cell.text).font
        font.bold, font.size = cell.style != "code", Pt(7) if cell.style == "code" else None
        font.color.rgb = ALARM if cell.style == "missed" else None
    if cell.detail:
        add_text(paragraph, f"\n{cell.detail}").font.color.rgb = GREY


def _badge(paragraph: Paragraph, verdict: Verdict | None) -> None:
    if verdict:
        font = add_text(paragraph, f"{verdict.upper()} ").font
        font.bold, font.color.rgb = True, RGBColor.from_string(_COLOURS.get(verdict, "8A5A00"))


def _widths(grid: blocks.Grid, room: int) -> list[int]:
    """Each column gets its longest word; then, as far as there is room, its longest number; then its longest text."""
    wants = []
    for k, column in enumerate(grid.columns):
        cells = [row[k] for row in grid.rows if row[k].width == 1]
        texts = [f"{(cell.verdict or '').upper()}  {cell.text}".strip() for cell in cells]
        is_rigid = column.numeric or any(cell.verdict for cell in cells)
        words = [word for text in (*texts, *(cell.detail for cell in cells)) for word in text.split()]
        word = max([0, *map(len, words), *(1.2 * len(each) for each in column.title.split())])
        whole = max([word, *map(len, texts)])
        longest = max([whole, _LONGEST * column.wide, *(len(cell.detail) for cell in cells)])
        wants.append([word, whole if is_rigid else word, longest])
    steps = 2 + np.minimum(wants, _LONGEST)
    widths = np.array([np.interp(room / Pt(4.4), steps.sum(axis=0), own) for own in steps])
    return [int(each) for each in widths * room / widths.sum()]
