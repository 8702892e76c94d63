from validate.drafting.plan import Entry
from validate.drafting.sizing import BUDGET, Costs, sized

ENTRIES = [Entry("convergence", {}), Entry("bootstrap", {"samples": 200}), Entry("jackknife", {})]


def costs(evaluation):
    return Costs(evaluation, subjects=80, parameters=20, is_sampled=False)


def test_a_quick_model_keeps_its_counts():
    assert sized(ENTRIES, costs(0.01))[0] == ENTRIES


def test_a_slow_model_keeps_every_check_within_the_budget():
    entries, _ = sized(ENTRIES, slow := costs(10))
    assert [each.kind for each in entries] == [each.kind for each in ENTRIES]
    assert entries[1].keys["exact_samples"] < 200
    assert sum(map(slow.of_entry, entries)) <= 2 * BUDGET < sum(map(slow.of_entry, ENTRIES))


def test_the_time_of_a_model_that_no_cut_brings_within_the_budget_is_told():
    assert sized(ENTRIES, costs(1e5))[1] > BUDGET
