from pkcore.spelling import choices, suggestion


def test_only_a_near_name_is_suggested():
    assert suggestion("wgt", ["WT", "AGE"]) == ' Did you mean "WT"?'
    assert suggestion("sex", ["WT", "AGE"]) == ""


def test_without_a_near_name_all_are_listed():
    assert choices("wgt", ["WT", "AGE"]) == 'Did you mean "WT"?'
    assert choices("sex", ["WT", "AGE"]) == "Choose from: WT, AGE."
    assert choices("sex", []) == "None is defined."
