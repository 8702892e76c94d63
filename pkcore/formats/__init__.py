"""Readers for models and estimates."""

from pathlib import Path

from pkcore.model.definition import Model


def read_model(path: str | Path) -> Model:
    """A native model if the name ends in .toml; otherwise a NONMEM control stream."""
    if Path(path).suffix.lower() == ".toml":
        from pkcore.formats.native import read_native_model

        return read_native_model(Path(path))
    from pkcore.formats.nonmem import read_control_stream

    return read_control_stream(path)
