"""results.json on disk."""

import json
from pathlib import Path

from pydantic import ValidationError

from pkcore.errors import InputError
from pkcore.text import read_text
from validate.files import replacing
from validate.results.record import Results

RESULTS = "results.json"


def write_results(results: Results, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(results.model_dump_json() + "\n")


def results_file(path: str | Path) -> Path:
    """`path` is the file, or its folder."""
    return Path(path, RESULTS) if Path(path).is_dir() else Path(path)


def read_results(path: str | Path) -> Results:
    path = results_file(path)
    try:
        return Results.model_validate(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON ({error.msg}). Run the suite again.", path, error.lineno) from None
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format_version",):
            cause = f"These results have format version {fault['input']}. Upgrade pkvalid to read them."
        else:
            cause = f"These are not results of pkvalid ({'.'.join(map(str, fault['loc']))}: {fault['msg']})."
        raise InputError(cause, path) from None
