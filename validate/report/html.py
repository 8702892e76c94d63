"""report.html: one file that needs nothing else."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from validate.report import phrases
from validate.report.drawing import render
from validate.report.spreadsheets import table_files
from validate.results.figures import Figure
from validate.results.record import WHOLE, Results
from validate.results.tables import Value
from validate.wording import number


def render_html(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("validate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, cell=_cell, image=_image)
    files = {id(table): name for name, table in table_files(results).items()}
    environment.globals.update(phrases=phrases, WHOLE=WHOLE, file_of=lambda table: files[id(table)])
    return environment.get_template("report.html").render(results=results)


def _cell(value: Value) -> str:
    return number(value) if value is None or isinstance(value, float) else str(value)


def _image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render(figure)).decode()
