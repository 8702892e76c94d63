"""The report folder."""

from contextlib import suppress
from pathlib import Path

from pkcore.errors import InputError
from validate.files import replacing
from validate.report.spreadsheets import table_files, write_table
from validate.results.record import Results
from validate.results.storage import read_results, write_results


def write_report(results: Results, folder: str | Path) -> Path:
    """Returns the page to open. An earlier report in the folder is replaced; other files are left alone."""
    from validate.report.html import render_html

    folder = Path(folder)
    _remove_earlier_report(folder)
    write_results(results, folder / "results.json")
    for name, table in table_files(results).items():
        write_table(table, folder / "tables" / name)
    with replacing(folder / "report.html") as stream:
        stream.write(render_html(results))
    return folder / "report.html"


def _remove_earlier_report(folder: Path) -> None:
    """So that nothing from an earlier run can be taken for part of this one."""
    with suppress(InputError, OSError):
        for name in table_files(read_results(folder / "results.json")):
            (folder / "tables" / name).unlink(missing_ok=True)
        (folder / "report.html").unlink()
