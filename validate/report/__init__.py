"""Renders one results record: for the terminal, and as HTML, PDF, Word, JSON and CSV."""

from validate.report.folder import write_report

__all__ = ["write_report"]
