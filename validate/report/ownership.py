"""Which files in a folder a report may replace: those that pkvalid wrote there, as it left them."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from pkcore.errors import InputError
from validate.report.naming import stem_of
from validate.results.record import InputFile
from validate.results.storage import RESULTS, read_results

MANIFEST = ".pkvalid-files"  # a line for each file of the last report: its SHA-256, two spaces and its name
_FIXED = (RESULTS, "report.html", "report.pdf", "report.docx", "tables/verdicts.csv", "tables/metrics.csv")
_MOMENT = 2  # seconds
_NAMED = ("tables/*.csv", "figures/*.svg")


def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    present = (name for name in names if (folder / name).is_file())
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in present}


def manifest_text(*reports: dict[str, str]) -> str:
    return "".join(f"{digest}  {name}\n" for report in reports for name, digest in report.items())


def own_files(folder: Path) -> dict[str, str]:
    """The earlier report's, with their digests."""
    try:
        lines = set((folder / MANIFEST).read_text("utf-8").splitlines())
    except OSError, UnicodeError:
        return {}
    if "report.html" in lines:  # release 0.1.0 lists names alone, and leaves out the results
        with suppress(InputError):
            read_results(folder / RESULTS)
            lines.add(RESULTS)
    written = (folder / MANIFEST).stat().st_mtime + _MOMENT
    names = _found(folder, RESULTS, "report.*", *_NAMED)
    lines -= {name for name in names if (folder / name).stat().st_mtime > written}  # all that shows a change there
    found = digests(folder, names)
    return {name: digest for name, digest in found.items() if name in lines or f"{digest}  {name}" in lines}


def require_replaceable(folder: Path, names: Iterable[str], inputs: Sequence[InputFile]) -> None:
    """`names` are to be written, and the earlier report is to go."""
    own, read = own_files(folder), {(PurePath(file.path).name, file.sha256) for file in inputs}
    for name, digest in (own | digests(folder, names)).items():
        if (PurePath(name).name, digest) in read:
            cause = "The report would replace this input of the suite. Move it, or choose another folder."
            raise InputError(cause, folder / name)
        if name not in own:
            raise InputError(
                "The report would replace this file, which pkvalid did not write here or which has changed since. "
                "Move it, or choose another folder.",
                folder / name,
            )


def require_room(folder: Path, owners: Iterable[Sequence[str]], inputs: Sequence[InputFile]) -> None:
    """Before the work, when all that is known of a table's or a figure's name is the words that it begins with."""
    stems = tuple(f"{stem_of(*words)}-" for words in owners)
    claimed = [name for name in _found(folder, *_NAMED) if PurePath(name).name.startswith(stems)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        require_replaceable(folder, [*_FIXED, *claimed], inputs)
    except OSError as error:
        raise InputError(f"The report folder cannot be made or read ({error.strerror}).", folder) from None


def _found(folder: Path, *patterns: str) -> list[str]:
    return [path.relative_to(folder).as_posix() for pattern in patterns for path in folder.glob(pattern)]
