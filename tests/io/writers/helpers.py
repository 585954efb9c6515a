from contextlib import chdir
from types import SimpleNamespace

import surveypca
from surveypca.analysis.scoring.write_scores import write_scores
from tests.simulation.population import ITEMS, SCALE


def export_scores(directory, source="one.csv", **settings):
    study = {"items": ITEMS, "scale": SCALE, "waves": {"one": {"source": source}}}
    study["analysis"] = {"replicates": 0, "draws": 20, "components": 2, "sensitivity": False}
    (directory / "scores").mkdir()
    with chdir(directory):
        result = surveypca.run(study | settings)
        results = result.results
        rows = {fitted_wave.wave.spec.name: fitted_wave.score_table for fitted_wave in results.fitted_waves}
        warnings = write_scores(
            results.study, results.model, rows, results.postestimation, directory / "scores"
        )
    return SimpleNamespace(result=result, directory=directory / "scores", warnings=warnings)
