"""Synthetic surveys with and without planted segments."""

import numpy as np
import pandas as pd

import surveypca

FIVE_POINT_THRESHOLDS = [-1.2, -0.4, 0.4, 1.2]


def draw_segment_survey(rng, centres, item_count=6, thresholds=FIVE_POINT_THRESHOLDS, row_count=1000):
    """Draw equal segments at `centres`, in within-segment SDs of each trait. One centre is the null."""
    centres = np.array(centres, float)
    traits = centres[rng.integers(len(centres), size=row_count)] + rng.normal(
        size=(row_count, centres.shape[1])
    )
    traits = (traits - centres.mean(axis=0)) / np.sqrt(1 + centres.var(axis=0))
    latent = 0.75 * np.repeat(traits, item_count, axis=1)
    latent += 0.66 * rng.normal(size=latent.shape)
    return pd.DataFrame(np.digitize(latent, thresholds) if thresholds else latent).add_prefix("q")


def run_segmentation(data, component_count, segments=True):
    study = {
        "items": list(data),
        "scale": {"continuous": True}
        if data.dtypes.iloc[0].kind == "f"
        else {"range": [0, int(data.max().max())]},
        "waves": {"a": {"source": "a"}},
        "analysis": {"components": component_count, "replicates": 0, "draws": 20, "sensitivity": False},
        "segments": segments,
    }
    return surveypca.run(study, data)
