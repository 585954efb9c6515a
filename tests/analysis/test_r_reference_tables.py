"""Postestimation and diagnostic tables against tests/reference/expected.R and known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.analysis.studies import run_study
from tests.helpers import load_r_reference, load_reference_data

ANALYSIS = {"replicates": 0, "components": 2}
UNWEIGHTED = {"design": {"weight": "none"}}


@pytest.fixture(scope="module")
def weighted_result():
    """With ten PSUs, ten-fold cross-validation leaves out one PSU at a time, whatever the seed."""
    data = load_reference_data()
    settings = {
        "design": {"weight": "w", "psu": "psu"},
        "group": "group",
        "discriminant": True,
        "segments": {"k": 3},
    }
    return run_study(settings, ANALYSIS, a=data.assign(w=np.ceil(data["w"]), psu=data["psu"] % 10))


def test_discriminant_matches_mass_lda(weighted_result):
    accuracies = weighted_result.table("discriminant").iloc[0][["accuracy", "chance", "balanced_accuracy"]]
    assert_allclose(accuracies.astype(float), load_r_reference("discriminant"), atol=1e-8)
    assert_allclose(weighted_result.table("confusion")["share"], load_r_reference("confusion"), atol=1e-8)


def test_segments_match_r_kmeans(weighted_result):
    """R uses Hartigan and Wong's algorithm, which can move a boundary row that Lloyd's leaves."""
    centres, shares = weighted_result.table("segment_centres"), weighted_result.table("segment_shares")
    assert_allclose(centres["centre"], load_r_reference("segment_centres"), atol=0.02)
    assert_allclose(shares.query("grouping == ''")["share"], load_r_reference("segment_shares"), atol=0.005)


def assert_between(values, lower_bounds, upper_bounds):
    assert ((lower_bounds <= values) & (values <= upper_bounds)).all(), (values, lower_bounds, upper_bounds)


def test_stability_lies_within_r_quantiles():
    """The table's percentiles come from 40 draws, so each is compared with a band of R's 2,000."""
    table = run_study(UNWEIGHTED, ANALYSIS, a=load_reference_data()).table("stability")
    table = table.query("respondents in (50, 250)")
    q005, q25, q30, q70, q75, q995 = load_r_reference("stability", 6).T
    assert_between(table["lower"], q005, q30)
    assert_between(table["congruence"], q25, q75)
    assert_between(table["upper"], q70, q995)


@pytest.fixture(scope="module")
def plane_recovery():
    settings = {"items": ["q1", "q2", "q3"], "report": {"known_plane": {"slopes": [2, 3], "noise": [1]}}}
    return run_study(settings, {"replicates": 0}, a=load_reference_data()).table("plane_recovery")


def test_plane_recovery_lies_within_r_quantiles(plane_recovery):
    table = plane_recovery.query("points == 30")
    q10, q35, q40, q60, q65, q90 = load_r_reference("plane_recovery", 6).T
    assert_between(table["lower"], q10, q40)
    assert_between(table["degrees"], q35, q65)
    assert_between(table["upper"], q60, q90)


def test_plane_recovery_converges_to_population_angle(plane_recovery):
    covariance = np.array([[1, 0, 2], [0, 1, 3], [2, 3, 13 + 3]]) / 3
    sd, true_normal = np.sqrt(np.diag(covariance)), np.array([2, 3, -1]) / np.sqrt(14)
    normals = np.array(
        [np.linalg.eigh(covariance)[1][:, 0], np.linalg.eigh(covariance / np.outer(sd, sd))[1][:, 0] / sd]
    )
    expected = np.degrees(np.arccos(np.abs(normals @ true_normal) / np.linalg.norm(normals, axis=1)))
    assert_allclose(plane_recovery.query("points == 10_000")["degrees"], expected, atol=0.15)


@pytest.mark.parametrize(
    ("matrix", "beside", "reference_name", "settings"),
    [
        ("correlation", "polychoric", "weighted_polychoric", {}),
        ("correlation", "spearman", "spearman", UNWEIGHTED),
        ("correlation", "covariance", "covariance", {}),
        ("polychoric", "correlation", "correlation", {}),
    ],
)
def test_beside_tables_match_decomposition_of_r_matrix(matrix, beside, reference_name, settings):
    result = run_study(settings, ANALYSIS | {"matrix": matrix, "beside": beside}, a=load_reference_data())
    reference_matrix = load_r_reference(reference_name, 8)
    eigenvalues, eigenvectors = (array[..., ::-1] for array in np.linalg.eigh(reference_matrix))
    loadings = eigenvectors[:, :2] * np.sqrt(eigenvalues[:2] / np.diag(reference_matrix)[:, None])
    loadings *= np.sign((loadings * result.loadings[["PC1", "PC2"]].to_numpy()).sum(axis=0))
    assert_allclose(result.table("beside_eigenvalues")["eigenvalue"], eigenvalues, atol=1e-4)
    assert_allclose(
        result.table("beside_eigenvalues")["proportion"], eigenvalues / eigenvalues.sum(), atol=1e-4
    )
    assert_allclose(result.table("beside_loadings")["loading"], loadings.ravel(), atol=1e-4)


def test_beside_rotated_factors_match_psych():
    analysis = ANALYSIS | {
        "matrix": "spearman",
        "beside": "correlation",
        "extraction": "minres",
        "rotation": "oblimin",
    }
    table = run_study(UNWEIGHTED, analysis, a=load_reference_data()).table("beside_loadings")
    assert_allclose(table["loading"], load_r_reference("minres_oblimin"), atol=1e-4)
