import surveypca
from surveypca.report import outputs
from tests.simulation.population import ITEMS, SCALE


def run_study(overrides=None, analysis=None, **waves):
    """Run a weighted study of the DataFrames `waves` in memory.

    `overrides` replaces study keys, except that its "waves" entry is merged into each wave's settings.
    """
    overrides = dict(overrides or {})
    wave_overrides = overrides.pop("waves", {})
    settings = {
        "items": ITEMS,
        "scale": SCALE,
        "design": {"weight": "w"},
        "waves": {name: {"source": name} | wave_overrides.get(name, {}) for name in waves},
        "analysis": {"replicates": 200, "draws": 50, "sensitivity": False} | (analysis or {}),
    }
    return surveypca.run(settings | overrides, waves)


def get_findings(result):
    summary = outputs.build_summary(result.results)
    return "\n".join([*summary.findings, *summary.warnings])


def render_page(result):
    return outputs.build_report_files(result.results, outputs.render_figures(result.results))[
        "report.html"
    ].decode()
