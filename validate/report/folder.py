"""The report folder."""

from contextlib import suppress
from pathlib import Path

from validate.files import replacing, write_bytes
from validate.report.spreadsheets import table_files, write_table
from validate.results.record import Results
from validate.results.storage import write_results

_MANIFEST = ".pkvalid-files"  # what the last report here consists of


def write_report(results: Results, folder: str | Path) -> Path:
    """Returns the page to open. An earlier report in the folder is replaced; other files are left alone."""
    from validate.report.document import compose
    from validate.report.html import render_html
    from validate.report.pdf import render_pdf

    folder = Path(folder)
    write_results(results, folder / "results.json")
    _remove_earlier_report(folder)
    document, tables = compose(results), table_files(results)
    names = [f"tables/{name}" for name in tables] + [f"figures/{picture.file}" for picture in document.pictures]
    with replacing(folder / _MANIFEST) as stream:
        stream.write("\n".join(["report.html", "report.pdf", *names]))
    for name, table in tables.items():
        write_table(table, folder / "tables" / name)
    for picture in document.pictures:
        write_bytes(folder / "figures" / picture.file, picture.svg.encode())
    write_bytes(folder / "report.html", render_html(document).encode())
    write_bytes(folder / "report.pdf", render_pdf(document))
    return folder / "report.html"


def _remove_earlier_report(folder: Path) -> None:
    """So that nothing from an earlier run can be taken for part of this one."""
    with suppress(OSError, UnicodeError):
        earlier = set((folder / _MANIFEST).read_text("utf-8").splitlines())
        for path in [*folder.glob("report.*"), *folder.glob("tables/*.csv"), *folder.glob("figures/*.svg")]:
            if path.relative_to(folder).as_posix() in earlier:
                path.unlink()
