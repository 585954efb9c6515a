import numpy as np
import pytest

import surveypca
from surveypca.stats.survey.bootstrap import create_bootstrap
from surveypca.stats.survey.sample import SurveyDesign
from tests.helpers import make_survey
from tests.simulation.population import ITEMS


@pytest.mark.parametrize(
    ("stratum_count", "psus_per_stratum"), [(1, 30), (15, 2), (1, 20_000), (40, 500), (5_000, 2), (3_000, 3)]
)
def test_mean_standard_error_matches_formula_under_cluster_pooling(stratum_count, psus_per_stratum):
    rng = np.random.default_rng(0)
    stratum_index = np.repeat(np.arange(stratum_count), psus_per_stratum)
    y = rng.standard_normal(len(stratum_index)) + 0.3 * rng.standard_normal(stratum_count)[stratum_index]
    replication = create_bootstrap(SurveyDesign(np.arange(len(y)), stratum_index), 2000, rng)
    totals, sample_sizes = replication.compute_sums(np.column_stack([y, np.ones(len(y))]))[:, 0].T
    expected = np.sqrt(
        psus_per_stratum * y.reshape(stratum_count, psus_per_stratum).var(axis=1, ddof=1).sum()
    ) / len(y)
    assert replication.compute_standard_error(totals / sample_sizes, y.mean()) == pytest.approx(
        expected, rel=0.08
    )
    assert replication.unit_count <= 3_000


def test_few_psus_give_t_intervals():
    data = make_survey(300).assign(psu=np.arange(300) % 4)
    row = surveypca.pca(data, ITEMS, psu="psu").table("trend").iloc[0]
    assert (row["upper"] - row["mean"]) / row["se"] == pytest.approx(3.182, abs=0.001)


def test_design_retains_psu_with_all_rows_dropped():
    data = make_survey(300).assign(psu=np.arange(300) % 6)
    data.loc[data["psu"] == 0, "q1"] = np.nan
    assert (
        "6 PSUs"
        in surveypca.pca(data, ITEMS, psu="psu").table("checks").set_index("check")["sentence"]["design"]
    )
