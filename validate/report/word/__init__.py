"""report.docx, with Word's own headings, captions, cross-references and tables."""

from validate.report.word.writer import render_docx

__all__ = ["render_docx"]
