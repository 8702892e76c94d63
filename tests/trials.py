"""Trials that are simulated without the engine, each with a control stream that is right or has one known fault.

A design is a set of words joined by "+", such as "oral+block+n12". `simulate` gives the stream and the data.
"""

import zlib

import numpy as np
import pandas as pd

LIMIT = 0.35
STREAM = """$PROBLEM A simulated trial
$INPUT {items}
$DATA data.csv IGNORE=@
$SUBROUTINES {routines}
$PK
{pk}
$ERROR
{error}
$THETA {thetas}
$OMEGA {omega}
$SIGMA {sigma}
$ESTIMATION METHOD=1 INTERACTION {options}
"""
SIZED = "CL = THETA(1) * (WT / 70)**0.75 * EXP(ETA(1))\nV = THETA(2) * WT / 70 * EXP(ETA(2))\n"
ORAL = {
    "items": "ID TIME AMT DV EVID WT GRP OCC BLQ",
    "routines": "ADVAN2 TRANS2",
    "pk": SIZED + "KA = THETA(3) * EXP(ETA(3))\nS2 = V",
    "error": "Y = F * (1 + EPS(1))",
    "thetas": "(0, 5) (0, 50) (0, 1.2)",
    "omega": "0.09 0.06 0.2",
    "sigma": "0.0225",
    "options": "",
}
BOLUS = ORAL | {"routines": "ADVAN1 TRANS2", "pk": SIZED + "S1 = V", "thetas": "(0, 4) (0, 50)", "omega": "0.12 0.06"}
TWO_COMPARTMENTS = BOLUS | {
    "routines": "ADVAN3 TRANS4",
    "pk": SIZED.replace("V =", "V1 =") + "Q = THETA(3)\nV2 = THETA(4)\nS1 = V1",
    "thetas": "(0, 4) (0, 20) (0, 10) (0, 40)",
}
# Edits to the oral stream. The slight nonlinearity keeps it from being solved in closed form.
AS_ODE = {
    "ADVAN2 TRANS2": "ADVAN13 TOL=9\n$MODEL COMP=(DEPOT, DEFDOSE) COMP=(CENTRAL, DEFOBS)",
    "$ERROR": "$DES\nDADT(1) = -KA*A(1)\nDADT(2) = KA*A(1) - CL/V*A(2)*(1 + 1E-12*A(2))\n$ERROR",
}
STATED = {  # what a word changes in the stream
    "tiny": {"omega": "0.09 0.06 0.002"},
    "block": {"omega": "BLOCK(3) 0.09 0.035 0.06 0.02 0.02 0.2"},
    "combined": {"error": "Y = F * (1 + EPS(1)) + EPS(2)", "sigma": "0.0225 0.0025"},
    "additive": {"error": "Y = F + EPS(1)", "sigma": "0.03"},
    "log": {"error": "Y = LOG(F) + EPS(1)"},
    "occasions": {
        "pk": ORAL["pk"].replace("ETA(1))", "ETA(1) + (2 - OCC) * ETA(4) + (OCC - 1) * ETA(5))"),
        "omega": "0.09 0.06 0.2\n$OMEGA BLOCK(1) 0.0625\n$OMEGA BLOCK(1) SAME",
    },
    "m3": {
        "error": f"W = THETA(4) * F\nF_FLAG = BLQ\nY = F + W * EPS(1)\nIF (BLQ.EQ.1) Y = PHI(({LIMIT} - F) / W)",
        "thetas": ORAL["thetas"] + " (0, 0.15)",
        "sigma": "1 FIX",
        "options": "LAPLACE",
    },
}


def simulate(design, seed):
    words, random = design.split("+"), np.random.default_rng([seed, zlib.crc32(design.encode())])
    size = next((int(word[1:]) for word in words if word[1:].isdigit() and word[0] == "n"), 40)
    parts, course = {"oral": (ORAL, oral), "monitoring": (BOLUS, monitoring), "bolus": (TWO_COMPARTMENTS, bolus)}[
        words[0]
    ]
    for word in words:
        parts = parts | STATED.get(word, {})
    rows = []
    for subject in range(1, size + 1):
        traits = {"ID": subject, "WT": round(random.lognormal(np.log(70), 0.18), 1), "GRP": int(subject % 5 == 0)}
        if "noise" in words:
            traits |= {f"X{k}": random.lognormal(3, 0.3) if k < 6 else random.integers(k - 4) for k in range(10)}
        if "renal" in words:
            traits["KIDNEY"] = random.choice(["normal", "mild", "severe"], p=[0.5, 0.3, 0.2])
        blank = dict.fromkeys(parts["items"].split(), 0) | {"OCC": 1}
        rows += [blank | traits | row for row in course(set(words), traits, random)]
    return STREAM.format(**parts), pd.DataFrame(rows)


def write(folder, design, seed):
    stream, frame = simulate(design, seed)
    (folder / "model.ctl").write_text(stream)
    frame.to_csv(folder / "data.csv", index=False, float_format="%.6g")


def individual(traits, words, typical, etas):
    size = traits["WT"] / 70
    impaired = ("subgroup" in words and traits["GRP"]) or traits.get("KIDNEY") == "severe"
    return typical * np.exp(etas) * np.array([size**0.75 * (0.5 if impaired else 1), size, 1])[: len(etas)]


def measured(words, amounts, random):
    errors = random.standard_t(3, len(amounts)) / np.sqrt(3) if "heavy" in words else random.normal(size=len(amounts))
    if "log" in words:
        return np.log(amounts) + 0.15 * errors
    return amounts * (1 + 0.15 * errors) + random.normal(0, 0.05 * ("combined" in words), len(amounts))


def oral(words, traits, random):
    omega = np.diag([0.09, 0.06, 0.002 if "tiny" in words else 0.2])
    omega[1, 0] = 0.035 if "block" in words else 0.8 * np.sqrt(0.09 * 0.06) * ("correlated" in words)
    omega[2, :2] = 0.02 * ("block" in words)
    usual, v, ka = individual(traits, words, np.array([5, 50, 1.2]), np.linalg.cholesky(omega) @ random.normal(size=3))
    periods = 2 if words & {"occasions", "varying", "period"} else 1
    times = np.array([0.5, 1.5, 4, 12, 24] if periods == 2 else [0.25, 0.5, 1, 2, 4, 8, 12, 24])
    if words & {"m1", "m3"}:
        times = np.append(times[1:], 36)
    if "sparse" in words:
        times = np.sort(random.uniform([0.25, 2, 8], [2, 8, 24])).round(2)
    for period in range(periods):
        cl = usual * random.lognormal(0, 0.25 * bool(words & {"occasions", "varying"}))
        k = cl * (1.4 if period and "period" in words else 1) / v
        amounts = 100 / v * ka / (ka - k) * (np.exp(-k * times) - np.exp(-ka * times))
        if "zero" in words:
            taken = np.minimum(times, duration := 2 * (ka / 1.2) ** 0.6)
            amounts = 100 / duration / cl * -np.expm1(-k * taken) * np.exp(-k * (times - taken))
        yield {"TIME": 200 * period, "AMT": 100, "EVID": 4 if period else 1, "OCC": period + 1}
        for time, dv in zip(times, measured(words, amounts, random), strict=True):
            is_low = bool(words & {"m1", "m3"}) and dv < LIMIT
            if not (is_low and "m1" in words):
                yield {
                    "TIME": 200 * period + time,
                    "DV": LIMIT if is_low else dv,
                    "OCC": period + 1,
                    "BLQ": int(is_low),
                }
            if "dropout" in words and time >= 4 and dv > 2.4 * np.exp(-0.1 * time):
                return


def bolus(words, traits, random):
    cl, v = individual(traits, words, np.array([4, 20]), random.normal(0, np.sqrt([0.12, 0.06])))
    rates, modes = np.linalg.eig([[-(cl + 10) / v, 10 / 40], [10 / v, -10 / 40]])
    times = np.array([0.1, 0.5, 1.5, 4, 10, 24, 48])
    amounts = (np.exp(np.outer(times, rates)) @ (modes[0] * np.linalg.solve(modes, [100, 0]))).real / v
    yield {"TIME": 0, "AMT": 100, "EVID": 1}
    yield from ({"TIME": time, "DV": dv} for time, dv in zip(times, measured(words, amounts, random), strict=True))


def monitoring(words, traits, random):
    """A bolus every 12 h, with a peak and a trough after every fourth. The dose aims at a trough of 12."""
    cl, v = individual(traits, words, np.array([4, 50]), random.normal(0, np.sqrt([0.12, 0.06])))
    dose, level, offsets = 1000, 0, np.array([11.5] if "troughs" in words else [1, 11.5])
    for number in range(12):
        level = level * np.exp(-12 * cl / v) + dose / v
        yield {"TIME": 12 * number, "AMT": dose, "EVID": 1}
        if number % 4 == 3:
            found = measured(words, level * np.exp(-offsets * cl / v), random)
            yield from ({"TIME": 12 * number + offset, "DV": dv} for offset, dv in zip(offsets, found, strict=True))
            if "stop" in words and 8 <= found[-1] <= 16:
                return
            dose = np.clip(250 * round(dose * 12 / max(found[-1], 0.5) / 250), 250, 3000)
