import numpy as np
from numpy.testing import assert_allclose

from surveypca.stats.decomposition.scores import Standardizer
from tests.helpers import make_survey
from tests.simulation.population import ITEMS


def test_missing_response_is_imputed_by_regression():
    data = make_survey()[ITEMS].to_numpy(float)
    standardizer = Standardizer(data.mean(axis=0), data.std(axis=0), np.corrcoef(data.T))
    z, incomplete_data = standardizer(data), data.copy()
    incomplete_data[:5, :2] = np.nan
    assert_allclose(
        standardizer(incomplete_data)[:5, :2],
        (z[:, 2:] @ np.linalg.lstsq(z[:, 2:], z[:, :2])[0])[:5],
        atol=1e-10,
    )
