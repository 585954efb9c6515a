import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import surveypca
from surveypca.analysis.confirmatory.analysed_rows import tabulate_analysed_rows
from surveypca.analysis.confirmatory.specification import build_specification
from surveypca.errors import InputError
from surveypca.report import outputs
from surveypca.report.context import ReportContext
from surveypca.report.render import lavaan
from tests.analysis.studies import get_findings
from tests.simulation.factor_items import simulate_two_groups

ITEMS = [f"q{number}" for number in range(12)]
SUBSCALES = {"a": ITEMS[:4], "b": ITEMS[4:8], "c": ITEMS[8:]}
DESIGN = {"weight": "w", "strata": "stratum", "psu": "psu"}


def simulate_frame(design="simple", **options):
    sample, is_second = simulate_two_groups(0, design, **options)
    clusters = sample.design.cluster_index
    return pd.DataFrame(sample.responses, columns=ITEMS).assign(
        g=np.where(is_second, "second", "first"),
        w=sample.weights,
        psu=clusters,
        stratum=sample.design.stratum_index[clusters],
    )


def run_confirmatory_study(data, confirm=True, analysis=None, **settings):
    waves = data if isinstance(data, dict) else {"one": data}
    study = {
        "items": ITEMS,
        "scale": {"range": [1, 5]},
        "subscales": SUBSCALES,
        "waves": {name: {"source": name} for name in waves},
        "analysis": {"replicates": 0, "draws": 20, "sensitivity": False} | (analysis or {}),
        "confirm": confirm,
    }
    return surveypca.run(study | settings, waves)


def get_statistics(result, table, **keys):
    rows = result.table(table)
    return rows[(rows[list(keys)] == pd.Series(keys)).all(axis=1)].set_index("statistic")["value"]


def test_totals_and_short_forms_are_not_factors():
    subscales = SUBSCALES | {"total": ITEMS, "short": ITEMS[:2], "copy": ITEMS[4:8]}
    specification = build_specification(
        {name: dict.fromkeys(items, 1) for name, items in subscales.items()}, ITEMS
    )
    assert specification.subscales == SUBSCALES
    assert specification.omitted_subscales == ["total", "short", "copy"]


def test_report_compares_the_models_and_draws_them():
    result = run_confirmatory_study(simulate_frame(), {"models": ["single", "correlated", "bifactor"]})
    findings = get_findings(result)
    assert (
        "one-factor model fits poorly" in findings and "correlated-factors model fits acceptably" in findings
    )
    bifactor = get_statistics(result, "confirmatory_fit", model="bifactor")
    assert 0.5 < bifactor["omega_hierarchical"] < 0.65 < bifactor["omega_total"]
    labels = [
        text.get_text() for text in outputs.plot_figure(result.results, "path_diagram-bifactor").axes[0].texts
    ]
    assert {*ITEMS, "general", "a"} <= set(labels)


def test_holdout_confirms_on_other_psus_and_scores_all_rows():
    data = simulate_frame("crossed")
    result = run_confirmatory_study(data, {"holdout": 0.4}, subscales="auto", design=DESIGN)
    wave = result.results.waves["one"]
    assert not set(data["psu"][wave.analysed_mask]) & set(data["psu"][wave.confirmatory_mask])
    assert result.results.model.waves[0].respondents == 600
    assert get_statistics(result, "confirmatory_fit", model="correlated")["respondents"] == 400
    assert result.results.fitted_waves[0].score_table["PC1"].notna().all()
    assert "held out of the exploratory analysis" in get_findings(result)
    assert "also chose the structure" in get_findings(run_confirmatory_study(data, subscales="auto"))


def test_shifted_item_is_named_and_a_small_group_is_not():
    data = simulate_frame(shifted_item=5, shift=0.7)
    data.loc[:4, "g"] = "tiny"
    result = run_confirmatory_study(data, {"invariance": "g"}, group="g")
    assert result.table("invariance_parameters")[["item", "group", "freed"]].to_numpy().tolist() == [
        ["q5", "second", True]
    ]
    findings = get_findings(result)
    assert (
        "Scalar invariance holds for a and c" in findings
        and "Partial scalar invariance holds for b" in findings
    )
    invariance_finding = re.search(r"Measurement invariance by.*", findings)[0]
    assert "1 group could not be tested" in invariance_finding and "tiny" not in invariance_finding


def test_panel_allows_for_recurring_respondents():
    waves = dict(list(simulate_frame("panel").groupby("g")))
    paired, independent = (
        get_statistics(
            run_confirmatory_study(waves, {"invariance": "wave"}, id="psu", panel=panel),
            "invariance",
            level="scalar",
        )
        for panel in (True, False)
    )
    assert paired["chi2"] == pytest.approx(independent["chi2"])
    assert paired["delta_chi2"] > 1.5 * independent["delta_chi2"]


def test_wave_that_lacks_an_item_is_fitted_without_it():
    waves = dict(list(simulate_frame().groupby("g")))
    waves["second"] = waves["second"].assign(q0=np.nan)
    result = run_confirmatory_study(waves, {"invariance": "wave"})
    assert result.table("confirmatory_loadings").groupby("wave").size().tolist() == [12, 11]
    assert get_statistics(result, "invariance", level="configural")["df"] == 2 * 41


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"subscales": {"a": ITEMS[:2], "b": ITEMS[4:8]}},
            "bifactor model is not identified: .* parameters of .*a",
        ),
        ({"subscales": {}}, "bifactor model is not identified"),
        ({"subscales": {"a": ITEMS[:2]}}, "fewer than three items"),
    ],
)
def test_unidentified_model_has_no_fit_and_the_report_is_written(settings, message):
    result = run_confirmatory_study(simulate_frame(), {"models": ["correlated", "bifactor"]}, **settings)
    assert re.search(message, get_findings(result))
    fit = result.results.confirmatory.confirmatory_fit
    assert fit is None or "cfi" not in set(fit["statistic"][fit["model"] == "bifactor"])
    assert "report.html" in outputs.build_report_files(result.results, {})


def test_heywood_case_is_not_reported_as_fitting():
    matrix = pd.DataFrame(np.full((4, 4), 0.4) + 0.6 * np.eye(4), ITEMS[:4], ITEMS[:4])
    matrix.iloc[0, 1:] = matrix.iloc[1:, 0] = 0.7
    data = pd.DataFrame(
        np.random.default_rng(0).multivariate_normal(np.zeros(4), matrix, 1000), columns=ITEMS[:4]
    )
    result = run_confirmatory_study(data, items=ITEMS[:4], scale={"continuous": True}, subscales={})
    assert set(result.table("confirmatory_fit")["status"]) == {"negative_variance"}
    findings = get_findings(result)
    assert "(a Heywood case) for q0" in findings and "fits acceptably" not in findings


@pytest.mark.parametrize(
    ("grouping", "message"), [("age", "neither `wave` nor a `group`"), ("wave", "two `waves`")]
)
def test_rejects_unknown_grouping(grouping, message):
    with pytest.raises(InputError, match=message):
        run_confirmatory_study(simulate_frame(), {"invariance": grouping})


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs Rscript, with lavaan and survey, on the PATH")
def test_lavaan_script_reproduces_a_clustered_study_with_reversed_items_and_a_total(tmp_path):
    data = simulate_frame("crossed")
    data[["q0", "q1"]] = 6 - data[["q0", "q1"]]
    data.loc[::50, "q3"] = 9
    result = run_confirmatory_study(
        data,
        items={item: {"reverse": item in ("q0", "q1")} for item in ITEMS},
        scale={"range": [1, 5], "missing": [9]},
        subscales=SUBSCALES | {"total": ITEMS},
        design=DESIGN,
    )
    context = ReportContext(result.results)
    (tmp_path / "lavaan.R").write_bytes(lavaan.render_script(context, lavaan.get_specification(context)))
    data.to_csv(tmp_path / "data.csv")
    tabulate_analysed_rows(list(result.results.waves.values()), ITEMS, []).to_csv(tmp_path / "rows.csv")
    program = """source("lavaan.R")
    for (fit in list(confirm(read.csv("data.csv")), reproduce(path = "rows.csv"))) {
      solution <- subset(lavaan::standardizedSolution(fit), lhs != rhs)
      cat(solution$est.std, solution$se, lavaan::fitMeasures(fit, "chisq.scaled"), "\n")
    }"""
    output = subprocess.check_output(["Rscript", "-e", program], cwd=tmp_path, text=True)
    loadings, correlations = result.table("confirmatory_loadings"), result.table("confirmatory_correlations")
    expected = [*loadings["loading"], *correlations["correlation"], *loadings["se"], *correlations["se"]]
    expected.append(get_statistics(result, "confirmatory_fit", model="correlated")["chi2_scaled"])
    np.testing.assert_allclose(np.loadtxt(output.splitlines()), [expected, expected], rtol=1e-3)


@pytest.mark.parametrize("grouping", ["g", "wave"])
def test_invariance_replaces_the_verdict_of_the_dif_screening(grouping):
    data = simulate_frame(shifted_item=5, shift=0.7)
    data, settings = (data, {"group": "g"}) if grouping == "g" else (dict(list(data.groupby("g"))), {})
    screened, tested = (
        outputs.build_summary(
            run_confirmatory_study(data, confirm, {"replicates": 100}, **settings).results
        ).warnings
        for confirm in (True, {"invariance": grouping})
    )
    assert ["Measurement invariance" in warning for warning in screened if "q5" in warning] == [False]
    assert ["Measurement invariance" in warning for warning in tested if "q5" in warning] == [True]


def test_dif_warning_remains_for_group_too_small_for_invariance_test():
    data = simulate_frame()
    data["g"] = data["g"].astype(str).mask(data.index < 45, "small")
    data["q5"] = data["q5"].mask(data["g"] == "small", (data["q5"] + 2).clip(upper=5))
    results = run_confirmatory_study(data, {"invariance": "g"}, {"replicates": 100}, group="g").results
    assert any("which that test omits" in warning for warning in outputs.build_summary(results).warnings)
