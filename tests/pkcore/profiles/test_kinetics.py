import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles.profiles import integrate

from pkcore import ComputationError, InputError, Kinetics, bolus, infusion, oral

TIMES = np.array([-1, 0, 0.3, 1, 2.5, 6, 11.9, 12, 13, 24, 30, 47])
MODELS = {
    "one": {"cl": 5, "v": 50, "ka": 1.2},
    "ka = k": {"cl": 5, "v": 50, "ka": 0.1},
    "two": {"cl": 9, "v": 30, "q": 8, "vp": 40, "ka": 2, "lag": 0.7, "f": 0.6},
    "three": {"cl": 15, "v": 20, "q": 15, "vp": 40, "q2": 4, "vp2": 15, "ka": 0.8, "lag": 1.5},
    "saturable": {"vmax": 60, "km": 4, "v": 50, "ka": 1.2, "f": 0.9},
    "both": {"cl": 4, "vmax": 30, "km": 2, "v": 30, "q": 8, "vp": 20, "ka": 1.2, "lag": 0.4},
}
REGIMENS = {
    "bolus": (bolus(100), [("bolus", 0, 100, 0)]),
    "repeated": (bolus(100, at=1, every=11, doses=3), [("bolus", t, 100, 0) for t in (1, 12, 23)]),
    "endless": (oral(100, every=12), [("oral", t, 100, 0) for t in range(0, 49, 12)]),
    "overlapping": (infusion(100, duration=9, every=6, doses=3), [("infusion", t, 100, 9) for t in (0, 6, 12)]),
    "mixed": (
        oral(80, at=6, every=8, doses=2) + bolus(50) + infusion(200, duration=2.5) + oral(30, at=6.2),
        [("oral", 6, 80, 0), ("oral", 14, 80, 0), ("bolus", 0, 50, 0), ("infusion", 0, 200, 2.5), ("oral", 6.2, 30, 0)],
    ),
    "steady": (oral(100, at=5, every=12, steady_state=True), [("oral", t, 100, 0) for t in range(-295, 54, 12)]),
    "steady, then changed": (
        infusion(100, duration=2, every=12, doses=2, steady_state=True) + bolus(40, at=24) + bolus(10, at=-8),
        [*(("infusion", t, 100, 2) for t in range(-300, 13, 12)), ("bolus", 24, 40, 0), ("bolus", -8, 10, 0)],
    ),
    "constant": (infusion(100, duration=12, every=12, steady_state=True), [("infusion", -300, 3000, 360)]),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("regimen", REGIMENS)
def test_concentrations_and_areas_agree_with_integration(model, regimen):
    kinetics, (regimen, doses) = Kinetics(**MODELS[model]), REGIMENS[regimen]
    level, area = integrate(doses, 48, **MODELS[model])
    tolerance = 1e-6 if "vmax" in MODELS[model] else 1e-8  # the solver's; the oracle's
    assert_allclose(kinetics.concentrations(regimen, TIMES), level(TIMES), rtol=tolerance, atol=1e-10)
    assert_allclose(kinetics.auc(regimen, 3, 31), np.diff(area([3, 31]))[0], rtol=tolerance)


def test_steady_states_on_different_schedules_add_up():
    regimen = oral(100, at=8, every=24, steady_state=True) + infusion(50, duration=5, at=3, every=8, steady_state=True)
    doses = [("oral", t, 100, 0) for t in range(-304, 48, 24)] + [("infusion", t, 50, 5) for t in range(-301, 48, 8)]
    expected = integrate(doses, 48, **MODELS["two"])[0](TIMES)
    assert_allclose(Kinetics(**MODELS["two"]).concentrations(regimen, TIMES), expected, rtol=1e-8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from(list(MODELS)),
    st.lists(
        st.tuples(st.sampled_from(["bolus", "infusion", "oral"]), st.integers(0, 8), st.integers(1, 3), st.booleans()),
        min_size=1,
        max_size=4,
    ),
)
def test_each_series_keeps_its_own_amounts(model, plan):
    """Also where lagged doses arrive after later ones were taken."""
    amounts, parts, doses = np.array([[100.0, 0], [30, 70], [55, 200], [10, 400]]), [], []
    for (route, at, count, varies), amount in zip(plan, amounts, strict=False):
        duration = {"duration": 1 + at / 4} if route == "infusion" else {}
        make = {"bolus": bolus, "infusion": infusion, "oral": oral}[route]
        parts.append(make(amount if varies else amount[1], at=at / 2, every=1, doses=count, **duration))
        size = amount if varies else amount[[1, 1]]
        doses += [(route, at / 2 + k, size, duration.get("duration", 0)) for k in range(count)]
    levels = np.broadcast_to(Kinetics(**MODELS[model]).concentrations(sum(parts), TIMES), (2, len(TIMES)))
    for subject in (0, 1):
        own = [(route, time, size[subject], duration) for route, time, size, duration in doses]
        assert_allclose(levels[subject], integrate(own, 48, **MODELS[model])[0](TIMES), rtol=1e-6, atol=1e-9)


def test_parameters_amounts_and_times_broadcast():
    cl, v, dose = np.array([2, 5, 9.0])[:, None, None], np.array([30, 50])[:, None], np.array([10, 20, 30, 40])
    times = np.array([[6, 1, 1], [0, 24, 3]])
    levels = Kinetics(cl=cl, v=v).concentrations(bolus(dose), times)
    assert levels.shape == (3, 2, 4, 2, 3)
    assert_allclose(levels, (dose / v)[..., None, None] * np.exp(-(cl / v)[..., None, None] * times), rtol=1e-13)


def test_scalars_give_a_scalar_and_empty_arrays_an_empty_one():
    assert isinstance(Kinetics(cl=1, v=10).concentrations(bolus(10), 1), float)
    assert Kinetics(cl=1, v=10).concentrations(bolus(10), []).shape == (0,)
    nobody = Kinetics(cl=[], v=10)
    assert nobody.concentrations(bolus(10), [1, 2]).shape == (0, 2)
    assert nobody.auc(bolus(10)).shape == nobody.peak(bolus(10), 0, 1).time.shape == (0,)


def test_columns_of_a_frame_serve_as_parameters():
    frame = pd.DataFrame({"cl": [1.0, 2], "v": [10, 20]}, index=[7, 3])
    assert_allclose(Kinetics(**frame).concentrations(bolus(frame["v"]), 10), np.exp([-1, -1]))


@pytest.mark.parametrize("model", ["two", "saturable"])
def test_threads_change_nothing(model):
    v = np.random.default_rng(1).uniform(20, 60, 40_001)
    one, three = (Kinetics(**MODELS[model] | {"v": v}, threads=n).concentrations(oral(100), [1, 5]) for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one[-1], integrate([("oral", 0, 100, 0)], 5, **MODELS[model] | {"v": v[-1]})[0]([1, 5]), rtol=1e-6)


def test_a_lag_may_differ_between_subjects():
    lag, times = np.array([0, 0.5, 3])[:, None], np.array([0.25, 1, 4])
    since = np.maximum(times - lag, 0)
    expected = 100 / 50 / 0.9 * (np.exp(-0.1 * since) - np.exp(-since))
    assert_allclose(Kinetics(cl=5, v=50, ka=1, lag=lag[:, 0]).concentrations(oral(100), times), expected, atol=1e-14)


def test_a_sample_follows_a_bolus_at_its_time_and_a_trough_precedes_it():
    kinetics, regimen = Kinetics(cl=1, v=1), bolus(1, every=0.1)
    trough = np.exp([-0.1, -0.2, -0.3]).sum()
    assert kinetics.trough(regimen, 0.3) == pytest.approx(trough)  # 3 * 0.1 is not 0.3
    assert kinetics.concentrations(regimen, 0.3) == pytest.approx(trough + 1)
    assert kinetics.trough(regimen, 0) == 0
    assert kinetics.trough(bolus(1, every=2, steady_state=True), 0) == pytest.approx(1 / np.expm1(2))


def test_the_unit_of_amount_does_not_matter():
    def profile(unit):
        return Kinetics(vmax=60 * unit, km=4 * unit, v=50, ka=1).concentrations(oral(500 * unit), [1, 12, 24]) / unit

    assert_allclose(profile(1e-12), profile(1), rtol=1e-6)


def test_elimination_of_zero_order_stops_at_zero():
    levels = Kinetics(vmax=200, km=1e-9, v=50).concentrations(bolus(100, every=1), [0.25, 0.75, 1.25, 5.25, 5.9])
    assert_allclose(levels, [1, 0, 1, 1, 0], atol=1e-6)
    assert levels.min() >= 0


def test_a_subject_without_a_steady_state_is_named():
    with pytest.raises(ComputationError, match=r"index \[1, 0\].*vmax = 5,.*no steady state"):
        Kinetics(vmax=[[50], [5]], km=4, v=50).concentrations(bolus(120, every=12, steady_state=True), [1])


ONE = Kinetics(cl=1, v=10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Kinetics(v=10), "nothing eliminates"),
        (lambda: Kinetics(cl=[1, -2], v=10), "cl must be finite and positive, but is -2 at index [1]"),
        (lambda: Kinetics(cl=1, v=np.nan), "v must be finite and positive, but is nan"),
        (lambda: Kinetics(cl=np.ma.array([1, 2], mask=[0, 1]), v=1), "is nan at index [1]"),
        (lambda: Kinetics(cl="5", v=10), "cl must be a number"),
        (lambda: Kinetics(cl=[[1], [1, 2]], v=10), "rows differ"),
        (lambda: Kinetics(cl=1, v=10, q=2), "q and vp belong together"),
        (lambda: Kinetics(cl=[1, 2], v=[1, 2, 3]), "v (3,), cl (2,)"),
        (lambda: Kinetics(cl=1, v=1, threads=0), "threads"),
        (lambda: Kinetics(cl=[1, 2], v=1).auc(bolus([1, 2, 3])), "amount 1 (3,)"),
        (lambda: bolus(-1), "amount must be finite and not negative"),
        (lambda: bolus(1, doses=3), "give every="),
        (lambda: bolus(1, steady_state=True), "give every="),
        (lambda: bolus(1, every=1, doses=2.5), "whole number"),
        (lambda: bolus(1, every=[8, 12]), "every must be one number"),
        (lambda: infusion(1, duration=0), "duration must be finite and positive"),
        (lambda: ONE.concentrations(oral(1), 1), "give ka="),
        (lambda: ONE.concentrations([1, 2], bolus(1)), "the regimen must be made by"),
        (lambda: ONE.concentrations(bolus(1), [1, np.inf]), "times must be finite"),
        (lambda: ONE.concentrations(bolus(1), np.array([1], "m8[h]")), "times must be a number"),
        (lambda: ONE.concentrations(bolus(1, every=1), 1e9), "use steady_state=True"),
        (lambda: ONE.auc(bolus(1, every=1)), "give start and end"),
        (lambda: ONE.peak(bolus(1), 2, 1), "must be later"),
        (
            lambda: Kinetics(vmax=9, km=1, v=1).trough(sum([bolus(1, every=1, steady_state=True)] * 2), 0),
            "steady states do not add up",
        ),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call()


def test_the_manual_runs_and_loads_no_heavy_library():
    manual = Path(__file__).parents[3] / "docs" / "profiles.md"
    code = "\n".join(re.findall(r"```python\n(.*?)```", manual.read_text(encoding="utf-8"), re.DOTALL))
    assert "individualise" in code
    code += "\nimport sys\nassert not {'pandas', 'matplotlib', 'pytest', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
