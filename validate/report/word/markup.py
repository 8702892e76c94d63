"""What python-docx has no words for: fields, bookmarks, and the properties of tables."""

import re
from itertools import count
from typing import Any

from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.text.paragraph import Paragraph
from docx.text.run import Run

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # in XML


def element(tag: str, *children: Any, **attributes: object) -> Any:
    made = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def clean(text: str) -> str:
    return _FORBIDDEN.sub(" ", text)


def add_text(paragraph: Paragraph, text: str) -> Run:
    text, run = clean(text), paragraph.add_run()
    if "\n" in text or "\t" in text:
        run.text = text
    else:  # which is many times as fast
        run._r.add_t(text)
    return run


def begin_field(paragraph: Paragraph, instruction: str) -> None:
    code = element("instrText")
    code.text = instruction
    parts = element("fldChar", fldCharType="begin"), code, element("fldChar", fldCharType="separate")
    paragraph._p.extend(element("r", part) for part in parts)


def end_field(paragraph: Paragraph) -> None:
    paragraph._p.append(element("r", element("fldChar", fldCharType="end")))


def add_field(paragraph: Paragraph, instruction: str, shown: str) -> Run:
    """`shown` stands until Word updates the field."""
    begin_field(paragraph, instruction)
    run = add_text(paragraph, shown)
    end_field(paragraph)
    return run


def add_link(paragraph: Paragraph, anchor: str, text: str) -> None:
    paragraph._p.append(element("hyperlink", add_text(paragraph, text)._r, anchor=bookmark_name(anchor)))


def bookmark_name(anchor: str) -> str:
    return "_Ref_" + anchor.replace("-", "_")


class Bookmarks:
    def __init__(self) -> None:
        self._numbers = count(100_000)  # above any of a template's

    def enclose(self, paragraph: Paragraph, anchor: str) -> None:
        """All that the paragraph holds so far."""
        number = next(self._numbers)
        paragraph._p.insert(
            paragraph._p.pPr is not None, element("bookmarkStart", id=number, name=bookmark_name(anchor))
        )
        paragraph._p.append(element("bookmarkEnd", id=number))
