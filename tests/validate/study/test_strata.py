import pytest

from pkcore.errors import InputError
from validate.running import Run

APGAR = '[strata.apgar]\ngroups.low = "APGR < 5"\ngroups.top = "apgr >= 8 and WT > 0"\n'
SIZE = '[strata.size]\ncolumn = "WT"\nbreaks = [0.6, 1.4, 3.6]\n'


def sizes(folder, text, by, kind="npde"):
    (job,) = Run(folder.suite(f'{text}[[check]]\nkind = "{kind}"\nby = {by}')).jobs
    return {cell.stratum: (len(cell.subjects), cell.n_observations) for cell in job.cells}


def counted(folder, query):
    rows = folder.frame().query(f"MDV == 0 and {query}")
    return rows.ID.nunique(), len(rows)


def test_an_interval_holds_its_lower_break_and_the_last_holds_both(folder):
    assert sizes(folder, SIZE, '"size"') == {
        None: (59, 155),
        "size=0.6 to <1.4": counted(folder, "WT < 1.4"),
        "size=1.4 to 3.6": counted(folder, "WT >= 1.4"),
    }


def test_distinct_values(folder):
    found = sizes(folder, '[strata.score]\ncolumn = "APGR"\n', '"score"')
    assert found == {None: (59, 155)} | {f"score={n}": counted(folder, f"APGR == {n}") for n in range(1, 11)}


def test_an_inner_list_crosses_its_strata(folder):
    found = sizes(folder, APGAR + SIZE, '["apgar", ["apgar", "size"]]')
    assert len(found) == 1 + 2 + 4
    assert found["apgar=top"] == counted(folder, "APGR >= 8")
    assert found["apgar=low, size=1.4 to 3.6"] == counted(folder, "APGR < 5 and WT >= 1.4")


def test_a_changing_covariate_divides_observations_but_not_subjects(folder):
    text = '[strata.day]\ngroups.first = "TIME < 24"\n'
    early = folder.frame().query("MDV == 0 and TIME < 24").ID.unique().tolist()
    assert sizes(folder, text, '"day"')["day=first"] == counted(folder, "TIME < 24")
    assert sizes(folder, text, '"day"', "bootstrap")["day=first"] == counted(folder, f"ID in {early}")


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ('column = "APGAR"', 'Did you mean "APGR"'),
        ('column = "TIME"', "Give breaks"),
        ("groups.a = \"__import__('os').getcwd()\"", "strata.s.groups.a"),
    ],
)
def test_strata_that_do_not_fit_the_data_are_refused(folder, definition, words):
    with pytest.raises(InputError, match=words) as raised:
        sizes(folder, f"[strata.s]\n{definition}\n", '"s"')
    assert raised.value.line == 4
