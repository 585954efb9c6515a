import numpy as np
import pandas as pd

AGREEMENT_LABELS = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def simulate_ordinal_items(names, row_count=300, thresholds=(-1.2, -0.4, 0.4, 1.2), seed=0):
    rng = np.random.default_rng(seed)
    latent_responses = 0.75 * rng.normal(size=(row_count, 1)) + 0.66 * rng.normal(
        size=(row_count, len(names))
    )
    return pd.DataFrame(np.digitize(latent_responses, thresholds) + 1, columns=names)


def make_item_names(stem, item_count=5):
    return [f"{stem}{number}" for number in range(1, item_count + 1)]
