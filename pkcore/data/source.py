"""What may be given wherever data are asked for."""

import os
from typing import TYPE_CHECKING, TypeAlias

from pkcore.data.dataset import Dataset
from pkcore.data.reading import read_data
from pkcore.model.definition import Model

if TYPE_CHECKING:
    from pandas import DataFrame

DataSource: TypeAlias = "Dataset | DataFrame | str | os.PathLike[str] | None"


def as_dataset(model: Model, source: DataSource) -> Dataset:
    """None stands for the file that the model names."""
    return source if isinstance(source, Dataset) else read_data(model, source)
