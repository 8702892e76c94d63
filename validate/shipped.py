"""The example studies that come with the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def studies() -> dict[str, Path]:
    """Each study's folder, by name. A build copies them into the package; a checkout keeps them in data/."""
    built = PACKAGE / "examples"
    folder = built if built.is_dir() else PACKAGE.parent / "data"
    return {suite.parent.name: suite.parent for suite in sorted(folder.glob("*/suite.toml"))}
