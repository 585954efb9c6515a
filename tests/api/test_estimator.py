import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import surveypca
from surveypca import SurveyPCA
from tests.helpers import make_survey
from tests.simulation.population import ITEMS, SCALE

EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": "a sampling weight of 2 is one respondent, and not two",
}


@estimator_checks.parametrize_with_checks(
    [SurveyPCA(draws=20)], expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS, xfail_strict=True
)
def test_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_passes_feature_name_and_pandas_output_checks(check):
    check("SurveyPCA", SurveyPCA(draws=20))


def test_unweighted_covariance_pca_matches_scikit_learn():
    responses = make_survey()[ITEMS].to_numpy(float)
    actual, expected = (
        SurveyPCA(3, matrix="covariance", raw=True, draws=20).fit(responses),
        PCA(3).fit(responses),
    )
    np.testing.assert_allclose(actual.explained_variance_, expected.explained_variance_)
    np.testing.assert_allclose(actual.explained_variance_ratio_, expected.explained_variance_ratio_)
    signs = np.sign(np.sum(actual.loadings_.to_numpy() * expected.components_.T, axis=0))
    np.testing.assert_allclose(actual.transform(responses), expected.transform(responses) * signs, atol=1e-6)


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0), np.int64(3)])
def test_accepts_scikit_learn_random_states(random_state):
    assert SurveyPCA(draws=50, random_state=random_state).fit(make_survey(1000)[ITEMS]).n_components_ == 2


@pytest.mark.parametrize(("extraction", "expected_count"), [("pca", 8), ("minres", 4)])
def test_none_retains_every_identified_component(extraction, expected_count):
    scores = SurveyPCA(None, extraction=extraction).fit_transform(make_survey()[ITEMS])
    assert scores.shape == (300, expected_count)


def test_integer_weights_match_repeated_rows():
    responses, weights = make_survey()[ITEMS], np.resize([0, 1, 3], 300)
    weighted_fit = SurveyPCA(2, draws=20).fit(responses, sample_weight=weights)
    repeated_rows_fit = SurveyPCA(2, draws=20).fit(responses.loc[responses.index.repeat(weights)])
    np.testing.assert_allclose(weighted_fit.loadings_, repeated_rows_fit.loadings_, atol=1e-9)


def test_pipeline_with_text_responses_matches_pca():
    value_labels = ["Never", "Rarely", "Sometimes", "Often", "Always"]
    data = make_survey().set_index(pd.Index(range(900, 600, -1)))
    responses = data[ITEMS].map(lambda code: value_labels[code - 1])
    responses.iloc[0, 0] = "Refused"
    settings = {"scale": {"values": value_labels, "missing": ["Refused"]}, "rotation": "varimax", "draws": 20}
    pipeline = make_pipeline(SurveyPCA(2, items={"q2": {"reverse": True}}, **settings), LinearRegression())
    pipeline.set_output(transform="pandas").fit(responses, data["w"], surveypca__sample_weight=data["w"])
    scores = pickle.loads(pickle.dumps(pipeline))[0].transform(responses)
    items = {item: {"reverse": item == "q2"} for item in ITEMS}
    expected = surveypca.pca(
        responses.assign(w=data["w"]), items, weight="w", components=2, **settings
    ).scores
    pd.testing.assert_frame_equal(scores, expected[["RC1", "RC2"]])
    assert list(pipeline[1].feature_names_in_) == ["RC1", "RC2"]


def test_rejects_out_of_range_response():
    estimator = SurveyPCA(scale=SCALE, draws=20).fit(make_survey()[ITEMS])
    with pytest.raises(surveypca.InputError, match="q3"):
        estimator.transform(make_survey()[ITEMS].assign(q3=9))


def test_only_the_transformer_requires_scikit_learn():
    program = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from surveypca import *; print(pca)\n"
        "from surveypca import SurveyPCA"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "function pca" in process.stdout
    assert process.stderr.strip().endswith("pip install 'surveypca[sklearn]'")
