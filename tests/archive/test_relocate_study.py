"""Round-trip tests: for every study key, the archive's rerun reproduces the tables."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from surveypca.archive.verify import verify_archive
from surveypca.config.load import read_settings
from surveypca.errors import InputError
from tests.archive.helpers import (
    MINIMAL_ANALYSIS,
    build_archives,
    decompress_member,
    read_archived_table,
    read_members,
)
from tests.helpers import SHARED, make_survey, requires_shared_data
from tests.simulation.population import ITEMS

EMAIL_DOMAIN = b"@example.org"


def write_long_file(directory):
    rng = np.random.default_rng(0)
    data = pd.concat(
        [make_survey(200, seed, "clustered").assign(year=2024 + seed) for seed in range(2)], ignore_index=True
    )
    data = data.assign(
        home=[f"home{number // 2}{EMAIL_DOMAIN.decode()}" for number in data["id"]],
        person=data["id"] % 2,
        age=rng.integers(18, 90, 400),
        floor=rng.choice(["Mud", "Tile", "Wood"], 400),
        members=rng.integers(1, 6, 400),
        contact=f"someone{EMAIL_DOMAIN.decode()}",
        stratum=data["psu"] % 2,
        **{f"rep{number}": data["w"] * rng.choice([0.5, 1.5], 400) for number in range(1, 7)},
    )
    data.loc[:2, "year"] = 2020  # below the minimum wave size
    data.to_csv(directory / "one.csv", index=False)
    return data


def make_fay_design(columns):
    return {"weight": "w", "replicates": {"columns": columns, "type": "fay", "rho": 0.5}}


YEARLY_WAVES = {str(year): {"source": "one.csv", "where": {"year": year}} for year in (2024, 2025)}
STUDIES = {
    "a split, with several ids and groups, and passthrough columns": {
        "waves": {"all": {"source": "one.csv", "split": "year"}},
        "baseline": "2025",
        "id": ["home", "person"],
        "panel": True,
        "group": [
            {"column": "group", "levels": {"A": ["a", "b"], "B": ["c", "d"]}},
            {"column": "age", "cuts": [50]},
        ],
        "scores": {"keep": ["contact", "age"], "attach": True},
    },
    "one value of a split": {
        "waves": {"last": {"source": "one.csv", "split": "year", "only": 2025}},
        "design": {"weight": "none"},
        "subscales": "auto",
        "analysis": MINIMAL_ANALYSIS | {"rotation": "none", "extraction": "minres", "components": 1},
    },
    "replicate weights by range and by pattern, and a wave's own design": {
        "design": make_fay_design("rep1..rep6"),
        "waves": {
            "2024": YEARLY_WAVES["2024"],
            "2025": YEARLY_WAVES["2025"] | {"design": make_fay_design("rep*")},
            "both": {"source": "one.csv", "design": {"weight": "none", "strata": "stratum", "psu": "psu"}},
        },
    },
    "nominal items, quantiles and postestimation": {
        "items": {"q1": {}, "q2": {}, "q4": {"reverse": True}, "floor": {"scale": {"nominal": True}}},
        "design": {"weight": "w", "strata": "stratum", "psu": "psu", "psus_recur": True},
        "waves": YEARLY_WAVES,
        "analysis": MINIMAL_ANALYSIS | {"matrix": "famd"},
        "quantiles": {"count": 3, "size": "members"},
        "supplementary": ["age", "group"],
        "regression": [{"outcome": "PC1", "covariates": ["age"]}, {"outcome": "age"}],
    },
}


@pytest.mark.parametrize("name", STUDIES)
def test_extract_reproduces_tables_without_ids_or_passthrough_columns(tmp_path, name, capsys):
    write_long_file(tmp_path)
    archive = build_archives(tmp_path, **STUDIES[name])
    assert verify_archive(archive, None), capsys.readouterr().out
    data = {
        name: decompress_member(name, content)
        for name, content in read_members(archive).items()
        if name.startswith("data/")
    }
    assert data
    assert not [name for name, content in data.items() if EMAIL_DOMAIN in content or b"contact" in content]


def test_split_study_is_archived_unexpanded(tmp_path, capsys):
    write_long_file(tmp_path)
    archive = build_archives(tmp_path, ["none"], **next(iter(STUDIES.values())))
    study = read_members(archive)["study.yaml"].decode()
    assert "split: year" in study
    assert "only" not in study
    assert "missing: auto" in study
    assert verify_archive(archive, tmp_path), capsys.readouterr().out


def test_extract_drops_user_missing_psu_codes(tmp_path, capsys):
    data = make_survey(300, design="clustered").assign(stratum=0, adult=1)
    data.loc[:19, ["psu", "adult"]] = [99, 0]
    pyreadstat.write_sav(data, tmp_path / "one.sav", missing_ranges={"psu": [99]})
    waves = {"one": {"source": "one.sav", "where": {"adult": 1}}}
    archive = build_archives(tmp_path, waves=waves, design={"weight": "w", "psu": "psu"})
    assert (
        pd.read_parquet(io.BytesIO(read_members(archive)["data/raw/one.parquet"]))["psu"].isna().sum() == 20
    )
    assert verify_archive(archive, None), capsys.readouterr().out


def test_extract_preserves_unused_weight_warning(tmp_path, capsys):
    make_survey().rename(columns={"w": "weight"}).to_csv(tmp_path / "one.csv", index=False)
    content = read_members(archive := build_archives(tmp_path))
    assert read_archived_table(content, "checks").set_index("check").loc["effective_n", "verdict"] == "warn"
    assert pd.read_parquet(io.BytesIO(content["data/raw/one.parquet"]))["weight"].isna().all()
    assert verify_archive(archive, None), capsys.readouterr().out


def test_summary_matrix_verifies_at_every_disclosure_level(tmp_path, capsys):
    matrix = make_survey()[ITEMS].cov().round(3)
    matrix.where(np.tri(8, dtype=bool)).to_csv(tmp_path / "r.csv")
    items = {"q3": {}, "first": {"reverse": True}, "q2": {}, "q8": {}}
    waves = {"one": {"source": {"matrix": "r.csv", "respondents": 300}, "columns": {"first": "q1"}}}
    build_archives(
        tmp_path,
        ["none", "extract", "raw"],
        items=items,
        waves=waves,
        analysis=MINIMAL_ANALYSIS | {"matrix": "covariance"},
    )
    with pytest.raises(InputError, match=r"does not include r\.csv"):
        verify_archive(tmp_path / "none.zip", None)
    for level, data_directory in (("none", tmp_path), ("extract", None), ("raw", None)):
        assert verify_archive(tmp_path / f"{level}.zip", data_directory), capsys.readouterr().out


def test_archive_includes_saved_baseline_model(tmp_path, capsys):
    make_survey().to_csv(tmp_path / "one.csv", index=False)
    build_archives(tmp_path, analysis=MINIMAL_ANALYSIS | {"rotation": "varimax", "components": 2})
    (tmp_path / "out/model.json").rename(tmp_path / "frozen.json")
    make_survey(seed=1).to_csv(tmp_path / "one.csv", index=False)
    assert verify_archive(build_archives(tmp_path, baseline="frozen.json"), None), capsys.readouterr().out


@requires_shared_data
def test_nhanes_waves_verify_from_extract(tmp_path, capsys):
    text = (SHARED.parent / "cases/waves-nhanes.yaml").read_text().replace("data/raw", str(SHARED))
    (tmp_path / "nhanes.yaml").write_text(text)
    settings = read_settings(tmp_path / "nhanes.yaml") | {"analysis": MINIMAL_ANALYSIS}
    assert verify_archive(build_archives(tmp_path, **settings), None), capsys.readouterr().out
