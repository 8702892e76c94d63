"""The report folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from validate.files import write_bytes
from validate.report.replacement import replacing_report
from validate.report.spreadsheets import table_files, write_table
from validate.results.record import Results
from validate.results.storage import RESULTS, read_results, write_results
lazy from validate.report.document import compose
lazy from validate.report.html import render_html
lazy from validate.report.pdf import render_pdf, render_pictures
lazy from validate.report.word import render_docx


def write_report(results: Results, folder: str | Path) -> Path:
    """Returns the page to open. An earlier report in the folder is replaced; other files are left alone."""
    with replacing_report(Path(folder), results.provenance.inputs) as draft:
        write_results(results, draft / RESULTS)
        _render(results, draft)
    return Path(folder, "report.html")


def write_report_again(stored: Path, folder: Path) -> Path:
    """The results are copied byte for byte: they may be a later release's, with fields that this one passes over."""
    results = read_results(stored)
    with replacing_report(folder, results.provenance.inputs) as draft:
        write_bytes(draft / RESULTS, stored.read_bytes())
        _render(results, draft)
    return folder / "report.html"


def _render(results: Results, folder: Path) -> None:
    document = compose(results)
    with ThreadPoolExecutor(2) as pool:  # Typst releases the GIL
        pdf, pictures = pool.submit(render_pdf, document), pool.submit(render_pictures, document)
        for name, table in table_files(results).items():
            write_table(table, folder / "tables" / name)
        for picture in document.pictures:
            write_bytes(folder / "figures" / picture.file, picture.svg.encode())
        write_bytes(folder / "report.html", render_html(document).encode())
        write_bytes(folder / "report.docx", render_docx(document, pictures.result, results.narrative.template))
        write_bytes(folder / "report.pdf", pdf.result())
