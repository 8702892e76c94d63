"""How large an input may be. Each limit is well above real use, and docs/limits.md is their table.

The kernel keeps its own limits on steps, which it alone can count.
"""

from pathlib import Path

from pkcore.errors import InputError

# Models.
MODEL_BYTES = 5_000_000
MOST_PARAMETERS = 1000  # thetas, etas or epsilons
MOST_ESTIMATED = 2000
MOST_ACTIVE_ETAS = 200  # that act on one subject: the stencil grows with their square
LARGEST_BLOCK = 200
LARGEST_PRIOR_BLOCK = 30
MOST_COMPARTMENTS = 200
MOST_SUBPOPULATIONS = 100

# Code.
LONGEST_STATEMENT = 20_000  # characters
DEEPEST_NESTING = 100
LARGEST_ARRAY = 1000
MOST_TURNS = 100  # of a DO WHILE whose condition depends on data or parameters
MOST_OPERATIONS = 150_000
MOST_LISTED_VALUES = 100_000  # in one record of a control stream

# Data.
FILE_BYTES = 250_000_000  # once decompressed
MOST_RECORDS = 5_000_000
MOST_COLUMNS = 2000
MOST_ADDL = 100_000
MOST_SUBJECT_DOSES = 200_000  # up to the subject's last record
MOST_SUBJECT_OBSERVATIONS = 100_000
LARGEST_L2_GROUP = 200

# Work.
MOST_REPLICATES = 1_000_000
MOST_SAMPLES = 1_000_000  # of importance sampling
MOST_ROUNDS = 100  # of it
MOST_REFITS = 100_000
MOST_BYTES = 8_000_000_000  # that one simulation, table or thread's workspace takes


def require(count: float, limit: int, what: str, remedy: str, source: str | Path | None = None) -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}, and the limit is {limit:,}. {remedy}", source)


def require_memory(numbers: float, what: str, remedy: str, source: str | Path | None = None) -> None:
    """Before `what` allocates this many doubles."""
    if 8 * numbers > MOST_BYTES:
        needed = f"{8 * numbers / 1e9:,.1f} GB of memory, and the limit is {MOST_BYTES / 1e9:g} GB"
        raise InputError(f"{what} would take {needed}. {remedy}", source)
