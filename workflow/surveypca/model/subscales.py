"""Definition of a model's subscales from the study's `subscales` setting."""

import numpy as np

from surveypca.config.study import Subscales
from surveypca.model.schema import Model, ModelSubscale
from surveypca.stats.diagnostics.reliability import compute_scoring_key


def add_subscales(model: Model, subscale_config: Subscales) -> Model:
    """Return `model` with the subscales in `subscale_config`.

    Under `auto`, each item is assigned to its main component and keyed by the sign of its loading.
    A component with only one item yields no subscale.
    """
    if not subscale_config:
        return model
    if subscale_config != "auto":
        subscales = [
            ModelSubscale(name=name, keys=dict.fromkeys(items, 1)) for name, items in subscale_config.items()
        ]
    else:
        signs, subscales = compute_scoring_key(model.loadings[:, model.main_slice]), []
        for component, item_signs in zip(model.main_component_names[: model.retained], signs.T, strict=False):
            keys = {
                model.column_names[column_index]: int(item_signs[column_index])
                for column_index in np.flatnonzero(item_signs)
            }
            if len(keys) > 1:
                subscales.append(
                    ModelSubscale.model_validate(
                        {"name": f"{component}_mean", "component": component, "keys": keys}
                    )
                )
    return model.model_copy(update={"subscales": subscales})
