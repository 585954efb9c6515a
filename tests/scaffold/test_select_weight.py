import numpy as np
import pandas as pd
import pyreadstat
import pytest

from surveypca.errors import InputError
from tests.helpers import SHARED, clean_first_wave, make_clean_wave, requires_shared_data
from tests.scaffold.helpers import make_item_names, simulate_ordinal_items

ITEMS = make_item_names("q")
RESPONSES = simulate_ordinal_items(ITEMS)
WEIGHTS = np.random.default_rng(0).gamma(3, 1 / 3, 300)
BODY_WEIGHTS = np.random.default_rng(0).normal(75, 14, 300).round(1)


def write_with_labels(directory, wordings, **columns):
    pyreadstat.write_sav(RESPONSES.assign(**columns), directory / "a.sav", column_labels=wordings)
    return directory / "a.sav"


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        ("hv005", 1e6),
        ("S017", 1),
        ("fexp", 300),
        ("weight", 1),
        ("weight", 4000),
        ("PERWT", 100),
        ("Gewicht", 1),
    ],
)
def test_draft_uses_the_only_weight(run_init, capsys, name, mean):
    study = run_init(RESPONSES.assign(**{name: WEIGHTS * mean}))
    np.testing.assert_allclose(clean_first_wave(study).weights, WEIGHTS / WEIGHTS.mean())
    assert f"Weighted by `{name}`" in capsys.readouterr().out


@pytest.mark.parametrize("wording", ["Final sample weight", "Factor de expansión", "Gewichtungsfaktor"])
def test_weight_is_recognised_by_its_label(run_init, tmp_path, wording):
    path = write_with_labels(
        tmp_path, {"x9": wording, "weight": "Weight (kg)"}, x9=WEIGHTS * 50, weight=BODY_WEIGHTS
    )
    assert run_init(path).design.weight == "x9"
    assert make_clean_wave(path, items=ITEMS).provenance.unused_weight_columns == ["x9"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", BODY_WEIGHTS),
        ("birth_weight", WEIGHTS),
        ("wtp", WEIGHTS),
        ("weight", 1),
        ("wt_concern", np.arange(300) % 9),
    ],
)
def test_other_columns_are_not_weights(run_init, name, values):
    assert run_init(RESPONSES.assign(**{name: values})).design.weight is None


def test_several_weights_need_the_option(run_init):
    data = RESPONSES.assign(dweight=WEIGHTS, pspwght=WEIGHTS[::-1])
    with pytest.raises(InputError, match=r"(?s)--weight dweight.*--weight pspwght.*--weight none"):
        run_init(data)
    assert run_init(data, weight="PSPWGHT").design.weight == "pspwght"
    assert run_init(data, weight="none").design.weight == ""
    for name, message in (("dwieght", "did you mean `dweight`"), ("q1", "among the items")):
        with pytest.raises(InputError, match=message):
            run_init(data, weight=name)


def test_subsample_weight_does_not_compete(run_init):
    data = RESPONSES.assign(hhweight=WEIGHTS, ecweight=np.where(RESPONSES.index < 50, WEIGHTS, 0))
    assert run_init(data).design.weight == "hhweight"


def test_error_advises_the_replicates_of_the_weight(tmp_path):
    names = [
        "WTMEC2YR",
        "WTINT2YR",
        *(f"{stem}{n:02}" for stem in ("WTMREP", "WTIREP") for n in range(1, 53)),
    ]
    RESPONSES.join(pd.DataFrame(dict.fromkeys(names, WEIGHTS))).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=r"WTIREP01..WTIREP52, type: jk1") as exception_info:
        make_clean_wave(tmp_path / "a.csv", items=ITEMS, design={"weight": "WTINT2YR"})
    assert "WTMREP" not in str(exception_info.value)


@requires_shared_data
def test_body_weight_in_ess_is_not_a_candidate(run_init):
    with pytest.raises(InputError, match=r"2 columns could be the sampling weight") as exception_info:
        run_init(SHARED / "ess7_gb.sav", "trst*")
    assert "--weight weight" not in str(exception_info.value)
