from surveypca.report import outputs
from tests.helpers import make_survey, run_in_memory
from tests.simulation.population import ITEMS


def test_outlier_is_not_dropped_from_k_means():
    data = make_survey(200)
    data.loc[0, ITEMS] = 60
    study = run_in_memory(data, scale={"continuous": True}, segments={"k": 2}, cleaning={"revealing": "keep"})
    assert study.table("segment_shares")["share"].min() == 1 / 200
    assert study.table("segment_profiles")["mean"].max().round(9) == 60


def test_without_replicates_the_report_promises_no_intervals():
    waves = {name: {"source": "one.csv"} for name in ("one", "two")}
    settings = {"group": "group", "segments": True, "regression": {"outcome": "w"}}
    results = run_in_memory(make_survey(), waves=waves, analysis={"replicates": 0}, **settings).results
    page = outputs.build_report_files(results, outputs.render_figures(results))["report.html"].decode()
    assert "No intervals were computed" in page
    assert "95% intervals" not in page
    assert "Holm" not in page
