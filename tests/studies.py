"""Small simulated studies, each written twice: as a control stream, and as NumPy for the oracle."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from designs import load
from oracles.likelihood import Population, diagonal
from scipy.linalg import block_diag
from scipy.special import gammaln, logsumexp, ndtr
from scipy.stats import invwishart, multivariate_normal

SUBJECTS = 30
TIMES = np.array([0.5, 1.5, 4, 8, 14])
WEIGHTS = np.linspace(50, 95, SUBJECTS)[:, None]
METHODS = {
    "FO": ("METHOD=0", "FO", False),
    "FOCE": ("METHOD=1", "FOCE", False),
    "FOCE-I": ("METHOD=1 INTERACTION", "FOCE", True),
    "Laplace": ("METHOD=1 LAPLACE", "Laplace", False),
    "Laplace-I": ("METHOD=1 LAPLACE INTERACTION", "Laplace", True),
}


def design(dv, times=TIMES, dosed=True, **items):
    """A dose of 100 at time zero, and then the observations."""
    subject = np.arange(1, len(dv) + 1)[:, None]
    columns = {"ID": subject, "TIME": times, "DV": dv, "AMT": 0, "WT": WEIGHTS[: len(dv)], **items}
    frame = pd.DataFrame({name: np.broadcast_to(values, dv.shape).ravel() for name, values in columns.items()})
    doses = frame.groupby("ID", as_index=False).first().assign(TIME=0, DV=0, AMT=100)
    return pd.concat([doses, frame]).sort_values("ID", kind="stable", ignore_index=True) if dosed else frame


def symmetric(a, b, c):
    return np.array([[a, b], [b, c]])


@dataclass
class Study:
    """`population(values, dv)` takes the estimated parameters: thetas, then omega and sigma by rows."""

    code: str
    truth: tuple
    population: Callable
    frame_of: Callable = design
    observe: Callable | None = None  # (population, etas, random) -> DV, where that is not normal
    options: str = ""
    prior: Callable = lambda _: 0.0

    @cached_property
    def dv(self):
        random, true = np.random.default_rng(1), self.population(np.array(self.truth), np.zeros((SUBJECTS, 1)))
        etas = random.multivariate_normal(np.zeros(len(true.omega)), true.omega, SUBJECTS, method="cholesky")
        return (self.observe or normal_observations)(true, etas, random)

    def load(self, method="FOCE-I"):
        return load(f"{self.code}\n$ESTIMATION {METHODS[method][0]} {self.options}\n", self.frame_of(self.dv))

    def at(self, values):
        return self.population(np.asarray(values), self.dv)

    def objectives(self, values, method, near=None):
        return self.at(values).objectives(*METHODS[method][1:], near)


def normal_observations(true, etas, random):
    mean = true.mean(etas)
    return mean + (np.linalg.cholesky(true.covariance(etas)) @ random.standard_normal((*mean.shape, 1)))[:, :, 0]


def bateman(cl, v, ka, times=TIMES):
    return 100 / v * ka / (ka - cl / v) * (np.exp(-cl / v * times) - np.exp(-ka * times))


def bolus(cl, v, times=TIMES):
    return 100 / v * np.exp(-cl / v * times)


def oral(values, dv):
    cl, v, ka, *omega, proportional, additive = values

    def mean(etas):
        return bateman(cl * (WEIGHTS / 70) ** 0.75 * np.exp(etas[:, :1]), v * np.exp(etas[:, 1:]), ka)

    return Population(dv, symmetric(*omega), mean, lambda etas: diagonal(proportional * mean(etas) ** 2 + additive))


ORAL = Study(
    """$SUBROUTINES ADVAN2 TRANS2
$PK
CL = THETA(1) * (WT / 70)**0.75 * EXP(ETA(1))
V = THETA(2) * EXP(ETA(2))
KA = THETA(3)
S2 = V
$ERROR
Y = F * (1 + EPS(1)) + EPS(2)
$THETA (0, 2) (0, 10, 100) 1.5
$OMEGA BLOCK(2) 0.09 0.03 0.06
$SIGMA 0.01 0.04""",
    (2, 10, 1.5, 0.09, 0.03, 0.06, 0.01, 0.04),
    oral,
)
IV = "$SUBROUTINES ADVAN1 TRANS2\n$PK\nCL = THETA(1) * EXP(ETA(1))\nV = THETA(2)\nS1 = V\n"
IV_VALUES = "$THETA (0, 2) (0, 10)\n"


def varying_error(values, dv):
    """The proportional error is a theta, and has an eta."""
    cl, v, size, *omega = values

    def mean(etas):
        return bolus(cl * np.exp(etas[:, :1]), v)

    return Population(dv, np.diag(omega), mean, lambda e: diagonal((size * np.exp(e[:, 1:]) * mean(e)) ** 2))


VARYING_ERROR = Study(
    IV
    + "$ERROR\nY = F + F * THETA(3) * EXP(ETA(2)) * EPS(1)\n"
    + IV_VALUES
    + "(0, 0.1)\n$OMEGA 0.09 0.2\n$SIGMA 1 FIX",
    (2, 10, 0.1, 0.09, 0.2),
    varying_error,
)


def lagged_logarithm(values, dv):
    cl, v, lag, *omega, sigma = values

    def mean(etas):
        return np.log(bateman(cl * np.exp(etas[:, :1]), v, 1.5, TIMES - lag * np.exp(etas[:, 1:])))

    return Population(dv, np.diag(omega), mean, lambda etas: diagonal(sigma + 0 * mean(etas)))


LAGGED_LOGARITHM = Study(
    IV.replace("ADVAN1", "ADVAN2").replace("S1", "S2")
    + "KA = 1.5\nALAG1 = THETA(3) * EXP(ETA(2))\n$ERROR\nY = LOG(F) + EPS(1)\n"
    + IV_VALUES
    + "(0, 0.18)\n$OMEGA 0.09 0.1\n$SIGMA 0.002",
    (2, 10, 0.18, 0.09, 0.1, 0.002),
    lagged_logarithm,
)


def paired(values, dv):
    """Two analytes, measured together in each of three samples."""
    cl, v, *omega, first, both, second = values

    def mean(etas):
        parent = bolus(cl * np.exp(etas[:, :1]), v * np.exp(etas[:, 1:]), TIMES[1:4].repeat(2))
        return np.where(np.arange(6) % 2, np.sqrt(parent), parent)

    sigma = block_diag(*[symmetric(first, both, second)] * 3)
    return Population(dv, np.diag(omega), mean, lambda e: mean(e)[:, :, None] * sigma * mean(e)[:, None, :])


PAIRED = Study(
    IV.replace("THETA(2)", "THETA(2) * EXP(ETA(2))")
    + "$ERROR\nY = F * (1 + EPS(1))\nIF (TYPE.EQ.1) Y = SQRT(F) * (1 + EPS(2))\n"
    + IV_VALUES
    + "$OMEGA 0.09 0.06\n$SIGMA BLOCK(2) 0.02 0.008 0.01",
    (2, 10, 0.09, 0.06, 0.02, 0.008, 0.01),
    paired,
    lambda dv: design(dv, TIMES[1:4].repeat(2), TYPE=np.arange(6) % 2, L2=np.arange(6) // 2),
)


def occasions(values, dv):
    cl, v, between, within, sigma = values

    def mean(etas):
        return bolus(cl * np.exp(etas[:, :1] + etas[:, 1:].repeat(3, axis=1)), v, np.tile(TIMES[1:4], 2))

    return Population(dv, np.diag([between, within, within]), mean, lambda etas: diagonal(sigma * mean(etas) ** 2))


OCCASIONS = Study(
    """$PRED
IOV = ETA(2)
IF (OCC.EQ.2) IOV = ETA(3)
Y = 100 / THETA(2) * EXP(-THETA(1) * EXP(ETA(1) + IOV) / THETA(2) * TIME) * (1 + EPS(1))
$THETA (0, 2) (0, 10)
$OMEGA 0.09
$OMEGA BLOCK(1) 0.04
$OMEGA BLOCK(1) SAME
$SIGMA 0.01""",
    (2, 10, 0.09, 0.04, 0.01),
    occasions,
    lambda dv: design(dv, np.tile(TIMES[1:4], 2), dosed=False, OCC=np.repeat([1, 2], 3)),
)


def intravenous(values, dv):
    cl, v, omega, sigma = values

    def mean(etas):
        return bolus(cl * np.exp(etas), v)

    return Population(dv, np.diag([omega]), mean, lambda etas: diagonal(sigma * mean(etas) ** 2))


PROPORTIONAL = "$ERROR\nY = F * (1 + EPS(1))\n"
INTRAVENOUS = Study(IV + PROPORTIONAL + IV_VALUES + "$OMEGA 0.09\n$SIGMA 0.01", (2, 10, 0.09, 0.01), intravenous)


def oral_prior(values):
    """Each inverse Wishart has the given matrix as its mode, and the weight of as many subjects as NONMEM's df."""
    thetas = multivariate_normal([2.4, 9], symmetric(0.04, 0.01, 0.25)).logpdf(values[:2])
    omega = invwishart(12 - 3, 12 * symmetric(0.2, 0.02, 0.1)).logpdf(symmetric(*values[3:6]))
    return -2 * (thetas + omega + invwishart(20 - 2, 20 * 0.02).logpdf(values[6]))


WITH_PRIOR = replace(
    ORAL,
    code="$PRIOR NWPRI\n"
    + ORAL.code
    + "\n$THETAP 2.4 FIX 9 FIX\n$THETAPV BLOCK(2) FIX 0.04 0.01 0.25\n$OMEGAP BLOCK(2) FIX 0.2 0.02 0.1\n"
    + "$OMEGAPD 12 FIX\n$SIGMAP 0.02 FIX\n$SIGMAPD 20 FIX",
    prior=oral_prior,
)


@dataclass
class Mixture:
    shares: np.ndarray  # subjects x subpopulations
    members: list

    @property
    def omega(self):
        return self.members[0].omega

    def objectives(self, method, interaction=True, near=None):
        """The etas are those of each subject's most probable subpopulation."""
        each, etas = zip(*(member.objectives(method, interaction) for member in self.members), strict=True)
        logs = np.log(self.shares) - np.column_stack(each) / 2
        self.most_probable = logs.argmax(axis=1) + 1
        return -2 * logsumexp(logs, axis=1), np.array(etas)[logs.argmax(axis=1), np.arange(len(logs))]


def mixed(values, dv):
    cl, v, ratio, share, *variances = values
    first = share * WEIGHTS / 95
    return Mixture(np.hstack([first, 1 - first]), [intravenous((c, v, *variances), dv) for c in (cl, cl * ratio)])


def observe_mixture(true, etas, random):
    first, second = (normal_observations(member, etas, random) for member in true.members)
    return np.where(random.random((SUBJECTS, 1)) < true.shares[:, :1], first, second)


MIXED = Study(
    IV
    + "IF (MIXNUM.EQ.2) CL = CL * THETA(3)\n$CONTR DATA=(WT)\n$MIX\nNSPOP = 2\nP(1) = THETA(4) * WT / 95\n"
    + "P(2) = 1 - P(1)\n"
    + PROPORTIONAL
    + IV_VALUES
    + "(0, 0.4) (0, 0.7, 1)\n$OMEGA 0.04\n$SIGMA 0.01",
    (2, 10, 0.4, 0.7, 0.04, 0.01),
    mixed,
    observe=observe_mixture,
)
LIMIT = 1.5


def censored(values, dv):
    """Beal's method M3."""
    cl, v, deviation, omega = values

    def mean(etas):
        return bolus(cl * np.exp(etas), v)

    def likelihood(etas):
        below = -2 * np.log(ndtr((LIMIT - np.where(dv < LIMIT, mean(etas), 0)) / deviation))
        return np.where(dv < LIMIT, below, 2 * np.log(deviation) + ((dv - mean(etas)) / deviation) ** 2).sum(axis=1)

    return Population(dv, np.diag([omega]), mean, lambda etas: diagonal(deviation**2 + 0 * mean(etas)), likelihood)


CENSORED = Study(
    IV
    + "$ERROR\nIF (BLQ.EQ.0) THEN\nF_FLAG = 0\nY = F + THETA(3) * EPS(1)\nELSE\nF_FLAG = 1\n"
    + f"Y = PHI(({LIMIT} - F) / THETA(3))\nENDIF\n"
    + IV_VALUES
    + "(0, 0.4)\n$OMEGA 0.09\n$SIGMA 1 FIX",
    (2, 10, 0.4, 0.09),
    censored,
    lambda dv: design(np.maximum(dv, LIMIT), BLQ=1 * (dv < LIMIT)),
)


def binary(values, dv):
    def chance(etas):
        return 1 / (1 + np.exp(-values[0] - values[1] * TIMES - etas))

    def likelihood(etas):
        return -2 * np.log(np.where(dv == 1, chance(etas), 1 - chance(etas))).sum(axis=1)

    return Population(dv, np.diag(values[2:]), chance, None, likelihood)


BINARY = Study(
    "$PRED\nP = 1 / (1 + EXP(-THETA(1) - THETA(2) * TIME - ETA(1)))\nY = DV * P + (1 - DV) * (1 - P)\n"
    "$THETA -1 0.2\n$OMEGA 2",
    (-1, 0.2, 2),
    binary,
    lambda dv: design(dv, dosed=False),
    lambda true, etas, random: 1.0 * (random.random((SUBJECTS, len(TIMES))) < true.mean(etas)),
    "LIKELIHOOD",
)


def counts(values, dv):
    def mean(etas):
        return np.exp(values[0] + values[1] * TIMES + etas)

    def likelihood(etas):
        return -2 * (dv * np.log(mean(etas)) - mean(etas) - gammaln(dv + 1)).sum(axis=1)

    return Population(dv, np.diag(values[2:]), mean, None, likelihood)


COUNTS = Study(
    "$PRED\nM = EXP(THETA(1) + THETA(2) * TIME + ETA(1))\nY = -2 * (DV * LOG(M) - M - GAMLN(DV + 1))\n"
    "$THETA 1.5 -0.1\n$OMEGA 0.4",
    (1.5, -0.1, 0.4),
    counts,
    lambda dv: design(dv, dosed=False),
    lambda true, etas, random: 1.0 * random.poisson(true.mean(etas)),
    "-2LL",
)
