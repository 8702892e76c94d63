"""What a run borrows from pytest's options: a cluster, and a place for finished refits."""

from contextlib import suppress
from pathlib import Path

import pytest

import pkcore


def cluster(config: pytest.Config) -> pkcore.Executor | None:
    address = config.getoption("pkvalid_scheduler")
    if address is None or config.option.collectonly:
        return None
    connected = pkcore.Cluster(address)
    config.add_cleanup(connected.close)
    return connected


def kept_refits(config: pytest.Config) -> Path | None:
    """In pytest's cache, so `--cache-clear` and `-p no:cacheprovider` work as usual."""
    if cache := getattr(config, "cache", None):
        with suppress(OSError):
            return Path(cache.mkdir("pkvalid"))
    return None
