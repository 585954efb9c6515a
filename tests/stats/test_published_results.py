import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import surveypca
from tests.helpers import ROOT, SHARED, make_clean_wave, requires_shared_data


def test_reproduces_oliver_wood_variance_proportions():
    covariance = pd.read_csv(ROOT / "data/examples/oliver_wood_covariance.csv", index_col="item")
    # Synthetic rows whose sample covariance equals the published matrix exactly
    noise = np.random.default_rng(0).standard_normal((1875, 8))
    whitened_noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(1874)
    data = pd.DataFrame(whitened_noise @ np.linalg.cholesky(covariance).T, columns=covariance.columns)
    proportions = surveypca.pca(data, matrix="covariance").proportions
    assert [float(f"{proportion:.4g}") for proportion in proportions] == [
        0.4256,
        0.2027,
        0.09081,
        0.0669,
        0.06306,
        0.05966,
        0.05214,
        0.03907,
    ]
    result = surveypca.pca(data)
    assert list(result.proportions[:3].round(4)) == [0.4368, 0.1867, 0.0788]
    assert result.retained == 2


def test_reproduces_plane_eigenvalues_and_scores():
    data = pd.read_csv(ROOT / "data/examples/plane.csv")
    result = surveypca.pca(data, components=2)
    assert_allclose(result.eigenvalues, [2.22726773, 0.71342093, 0.05931134], atol=1e-8)
    assert_allclose(result.score(data.head(1), raw=True).abs(), [[0.08735706, 1.3632424]], atol=1e-7)


@requires_shared_data
def test_saq_results_match_spss():
    items = [f"Question_{number:02}" for number in range(1, 24)]
    data = pd.DataFrame(make_clean_wave(SHARED / "SAQ.sav", items=items).sample.responses, columns=items)
    result = surveypca.pca(data, components=4, rotation="varimax", replicates=0)
    assert_allclose(result.table("rotation")["sum_of_squares"], [3.730, 3.340, 2.553, 1.950], atol=0.002)
    checks = result.table("checks").set_index("check")["value"]
    assert_allclose(checks[["kmo", "bartlett_chi2"]], [0.930, 19334.492], atol=0.001)
