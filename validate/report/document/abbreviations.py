"""The abbreviations that the checks use."""

import re

from validate.report.document.blocks import Block, Picture

_MEANINGS = {
    "AIC": "Akaike information criterion",
    "AUC": "area under the concentration-time curve",
    "BCa": "bias-corrected and accelerated",
    "BIC": "Bayesian information criterion",
    "BLQ": "below the limit of quantification",
    "CI": "confidence interval",
    "CV": "coefficient of variation",
    "CWRES": "conditional weighted residual",
    "dOFV": "difference in the objective function value",
    "DV": "dependent variable: the observation as recorded",
    "F20": "share of prediction errors within 20%",
    "F30": "share of prediction errors within 30%",
    "IPRED": "individual prediction",
    "IWRES": "individual weighted residual",
    "MAP": "maximum a posteriori",
    "MAPE": "median absolute prediction error",
    "MDPE": "median prediction error",
    "MPE": "mean prediction error",
    "NPD": "normalised prediction discrepancy",
    "NPDE": "normalised prediction distribution error",
    "OFV": "objective function value",
    "PRED": "population prediction",
    "RMSE": "root mean squared error",
    "RSE": "relative standard error",
    "SD": "standard deviation",
    "SE": "standard error",
    "SIR": "sampling importance resampling",
    "VPC": "visual predictive check",
}


def abbreviations(blocks: list[Block]) -> list[tuple[str, str]]:
    """Those that occur in the blocks, with their meanings."""
    words = {word for block in blocks for word in re.findall(r"\w+", _text(block))}
    return [(word, meaning) for word, meaning in _MEANINGS.items() if word in words]


def _text(block: Block) -> str:
    if isinstance(block, Picture):
        return " ".join([block.caption, *re.findall(">([^<>]*)</text>", block.svg)])
    return str(block)
