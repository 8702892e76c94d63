import shutil
import subprocess

import pytest

from validate.report import write_report


@pytest.fixture(scope="session")
def shipped_report(shipped_results, tmp_path_factory):
    return write_report(shipped_results, tmp_path_factory.mktemp("report")).parent


@pytest.fixture(scope="session")
def pdf_pages():
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext, of poppler-utils, is not installed")

    def pages(path):
        text = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True).stdout.decode()
        return [" ".join(page.split()) for page in text.split("\f")[:-1]]

    return pages
