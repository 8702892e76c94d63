import re
from dataclasses import replace
from pathlib import Path

import pytest
from oversized import DOSE, OVERSIZED, SAMPLE, record, written

import pkcore
from pkcore import limits
from pkcore.errors import InputError, PkError
from pkcore.kernel import core
from pkcore.model import graph


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_input_past_a_limit_is_refused(tmp_path, name):
    prepare, words = OVERSIZED[name]
    work = prepare(tmp_path)
    with pytest.raises(PkError, match=words):
        work()


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    units = {"": 1, " MB": 10**6, " GB": 10**9}
    stated = {int(n.replace(",", "")) * units[unit] for n, unit in re.findall(r"\| ([\d,]+)( [MG]B)? \|", page)}
    kept = {value for name, value in vars(limits).items() if name.isupper()}
    assert kept | {core.MAX_PENDING, core.MAX_EVENTS} <= stated


def test_doses_after_the_last_record_do_not_count(tmp_path):
    endless = record(AMT=1, II=12, ADDL=limits.MOST_ADDL)
    assert pkcore.read_data(pkcore.read_model(written(tmp_path, records=endless * 3 + SAMPLE))).n_records == 4


STRAYS = [graph.eta(1), graph.eta(-1), graph.eta(10**7), graph.theta(1), graph.eps(1), graph.omega(1, 0)]
STRAYS += [
    graph.amount(5),
    graph.earlier_amount(5),
    graph.previous("X"),
    graph.leaf("input", 9),
    graph.leaf("datum", 9),
]


@pytest.mark.parametrize("stray", STRAYS, ids=repr)
def test_an_expression_made_in_python_cannot_read_what_the_model_lacks(tmp_path, stray):
    model = pkcore.read_model(written(tmp_path))
    for work in (pkcore.evaluate, pkcore.predict, pkcore.simulate):
        with pytest.raises(InputError, match="which the model lacks"):
            work(replace(model, y=model.y + stray))
    with pytest.raises(InputError, match="which the model lacks"):
        pkcore.predict(model, columns={"stray": stray})


def test_the_default_dose_needs_a_compartment(tmp_path):
    model = pkcore.read_model(written(tmp_path))
    with pytest.raises(InputError, match="default dose"):
        pkcore.evaluate(replace(model, system=replace(model.system, default_dose=7)))


def test_a_long_chain_of_conditions_is_computed(tmp_path):
    path = written(tmp_path, records=DOSE + SAMPLE)
    plain = pkcore.evaluate(pkcore.read_model(path)).ofv
    chain = "".join(f"IF (WT.EQ.{100 + i}) Y = {i} + EPS(1)\n" for i in range(1200))
    path.write_text(path.read_text().replace("$THETA", chain + "$THETA"))
    assert pkcore.evaluate(pkcore.read_model(path)).ofv == pytest.approx(plain)
