import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca import InputError
from tests.helpers import ROOT

EXPECTED_CORRELATIONS = [[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]]
MATRIX_LAYOUTS = {
    "full": ",a,b,c\na,1,.5,-.3\nb,.5,1,.2\nc,-.3,.2,1\n",
    "no row names": "a,b,c\n1,.5,-.3\n.5,1,.2\n-.3,.2,1\n",
    "lower triangle": "item,a,b,c\na,1\nb,.5,1\nc,-.3,.2,1\n",
    "upper triangle": ",a,b,c\na,1,.5,-.3\nb,,1,.2\nc,,,1\n",
    "padded with zeros": ",a,b,c\na,1,0,0\nb,.5,1,0\nc,-.3,.2,1\n",
    "columns in another order": ",c,a,b\na,-.3,1,.5\nb,.2,.5,1\nc,1,-.3,.2\n",
    "journal table": "Table 2\n\nVariable;1;2;3\n1. a;—\n2. b;,50**;—\n3. c;−,30*;,20;—\n\nNote. N = 200\n",
    "covariances": ",a,b,c\na,4\nb,3,9\nc,-.6,.6,1\n",
}


def run_matrix_study(tmp_path, text, **settings):
    (tmp_path / "r.csv").write_text(text, "utf-8")
    source = {"matrix": str(tmp_path / "r.csv"), "respondents": 200}
    return surveypca.run({"items": ["a", "b", "c"], "waves": {"one": {"source": source}}} | settings)


@pytest.mark.parametrize("layout", MATRIX_LAYOUTS)
def test_correlations_are_invariant_to_matrix_layout(tmp_path, layout):
    assert_allclose(run_matrix_study(tmp_path, MATRIX_LAYOUTS[layout]).correlations, EXPECTED_CORRELATIONS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,1,.5,-.3\nb,.6,1,.2\nc,-.3,.2,1\n", "not symmetric: `a` with `b` is 0.5 above"),
        (",a,b,c\na,1\nb,5,1\nc,-.3,.2,1\n", "`a` and `b` would correlate 5"),
        (",a,b,c\na,1\nb,.9,1\nc,-.9,.9,1\n", "not positive semidefinite"),
        (",a,b,c\na,1\nb,.5,1\nc,,.2,1\n", "no value for `a` with `c`"),
        (",a,b,c\na,.81\nb,.5,.77\nc,-.3,.2,.90\n", "looks like reliabilities"),
        (",M,a,b,c\na,3.2,1\nb,2.9,.5,1\nc,3.0,-.3,.2,1\n", "no means or SDs"),
        (",a,b,d\na,1\nb,.5,1\nd,-.3,.2,1\n", "the matrix has no `c`"),
    ],
)
def test_rejects_invalid_matrix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run_matrix_study(tmp_path, text)


def test_rejects_features_that_require_respondent_rows(tmp_path):
    with pytest.raises(InputError, match="cannot have `group`"):
        run_matrix_study(tmp_path, MATRIX_LAYOUTS["full"], group="g")
    with pytest.raises(InputError, match="has no item means"):
        run_matrix_study(tmp_path, MATRIX_LAYOUTS["full"]).score(
            pd.DataFrame(np.ones((1, 3)), columns=list("abc"))
        )


def test_pca_accepts_covariance_matrix():
    covariance = pd.read_csv(ROOT / "data/examples/oliver_wood_covariance.csv", index_col="item")
    proportions = surveypca.pca(covariance, respondents=1875, matrix="covariance").proportions
    assert list(proportions[:2].round(4)) == [0.4256, 0.2027]
