"""Print the population prediction for every record, as CSV."""

import sys
from argparse import ArgumentParser, Namespace

import pkcore
from validate.cli.inputs import add_inputs, read_inputs


def configure(parser: ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "--columns", default="", metavar="A,B", help="model variables (at eta = 0) or data items to add"
    )


def run(arguments: Namespace) -> int:
    import numpy as np

    model, data = read_inputs(arguments)
    names = arguments.columns.replace(",", " ").split()
    predicted = pkcore.predict(model, data, names, threads=arguments.threads)
    columns = {"ID": data.columns["ID"], "TIME": data.columns["TIME"], "PRED": predicted["PRED"]} | predicted
    table = np.column_stack(list(columns.values()))
    np.savetxt(sys.stdout, table, fmt="%.15g", delimiter=",", header=",".join(columns), comments="")
    return 0
