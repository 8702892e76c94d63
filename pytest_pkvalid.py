"""The pytest entry point. Every pytest run on the machine loads it, so it imports nothing until it is asked to."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pkvalid", "validation of population PK models")
    group.addoption("--pkvalid", action="store_true", help="run the .toml suites among the arguments")
    group.addoption("--pkvalid-report", metavar="DIR", help="write the report, results.json and tables to DIR")
    group.addoption("--pkvalid-threads", metavar="N", type=int, help="default: all usable cores")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("pkvalid"):
        from validate.plugin import Plugin

        config.pluginmanager.register(Plugin(config), "pkvalid-suites")
    elif config.getoption("pkvalid_report") is not None or config.getoption("pkvalid_threads") is not None:
        raise pytest.UsageError("--pkvalid-report and --pkvalid-threads need --pkvalid and a suite.")
