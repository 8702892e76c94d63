"""report.html: one file that needs nothing else."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from validate.report.document import Document


def render_html(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader("validate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image"] = _image
    return environment.get_template("report.html").render(document=document)


def _image(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
