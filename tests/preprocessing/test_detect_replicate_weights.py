import pytest

from surveypca.preprocessing.detect_replicate_weights import detect_replicate_sets


def detect_numbered_columns(stem, column_count, *other_names):
    return detect_replicate_sets(
        ["id", *other_names, *(f"{stem}{number}" for number in range(1, column_count + 1))]
    )


@pytest.mark.parametrize(
    ("stem", "column_count", "weight", "method"),
    [
        ("SPFWT", 80, "SPFWT0", None),
        ("W_FSTURWT", 80, "W_FSTUWT", "fay"),
        ("W_FSTR", 80, "W_FSTUWT", "fay"),
        ("PWGTP", 80, "PWGTP", "sdr"),
        ("repwtp", 160, "asecwt", "sdr"),
        ("NWEIGHT", 60, "NWEIGHT", "jk1"),
        ("BRRWT", 96, "NWEIGHT", "fay"),
        ("RAKEDW", 80, "RAKEDW0", "jk2"),
        ("PERSON_FINWT", 50, "PERSON_FINWT0", "jk1"),
        ("PERSON_FINWT", 100, "PERSON_FINWT0", None),
        ("rep_weight_", 20, None, None),
        ("REPWT", 80, "HHWT", "sdr"),
        ("WTIREP", 52, "WTINT2YR", "jk1"),
        ("WTPQRP", 52, "WTPFQX6", "fay"),
        ("BSW", 500, None, None),
    ],
)
def test_detects_known_survey_naming_schemes(stem, column_count, weight, method):
    (replicate_set,) = detect_numbered_columns(stem, column_count, weight or "other")
    assert (replicate_set.column_range, replicate_set.weight, replicate_set.type) == (
        f"{stem}1..{stem}{column_count}",
        weight,
        method,
    )
    assert replicate_set.rho == ((0.3 if stem == "WTPQRP" else 0.5) if method == "fay" else None)


@pytest.mark.parametrize(
    "stem",
    [
        "weight",
        "wt",
        "weight_week",
        "bodyweight",
        "weight_kg_",
        "weightlbs",
        "growth",
        "q",
        "w",
        "rep",
        "lbw",
    ],
)
@pytest.mark.parametrize("column_count", [5, 12, 52])
def test_ignores_other_numbered_columns(stem, column_count):
    assert detect_numbered_columns(stem, column_count, f"{stem}0") == []
