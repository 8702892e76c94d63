from validate.running import Run

SUITE = """[data.external]
file = "other.csv"
rename = { DV = "Conc" }
lloq = 5

[[check]]
kind = "prediction_error"
data = "external"
"""


def test_a_data_set_has_its_own_headings_and_limit(folder):
    frame = folder.frame().astype({"DV": object}).rename(columns={"DV": "Conc"})
    frame.loc[1, "Conc"] = "BLQ"
    frame.to_csv(folder.path / "other.csv", index=False)
    study = Run(folder.suite(SUITE)).study
    external, internal = (study.dataset("final", name) for name in ("external", "internal"))
    assert external.columns["DV"][external.observed].tolist() == internal.columns["DV"][internal.observed][1:].tolist()
