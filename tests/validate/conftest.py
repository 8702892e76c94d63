import shutil
from pathlib import Path

import pandas as pd
import pytest

from validate.running import run_suite

PROJECT = Path(__file__).parents[2]
HEAD = '[models.final]\nfile = "model.ctl"\n'


class Folder:
    """A copy of the phenobarbital model and data, to which a test adds a suite."""

    def __init__(self, path):
        self.path = path
        for name in "model.ctl", "data.csv":
            shutil.copy(PROJECT / "data" / "phenobarbital" / name, path)

    def suite(self, text, head=HEAD, name="suite.toml"):
        path = self.path / name
        path.write_text(head + text, encoding="utf-8")
        return path

    def run(self, text, head=HEAD, **options):
        return run_suite(self.suite(text, head), **options)

    def model(self, name, replacements):
        text = (self.path / "model.ctl").read_text()
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        (self.path / name).write_text(text)

    def frame(self):
        return pd.read_csv(self.path / "data.csv")

    def data(self, name, **columns):
        self.frame().assign(**columns).to_csv(self.path / name, index=False)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def shipped_results():
    return run_suite(PROJECT / "data" / "phenobarbital" / "suite.toml")


@pytest.fixture(scope="session")
def oracles():
    """Other tools' results, which are kept beside the project."""
    if not (path := PROJECT.parent / "shared").is_dir():
        pytest.skip("the reference results are not beside the project")
    return path
