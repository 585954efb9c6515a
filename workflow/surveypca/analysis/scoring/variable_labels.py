"""Variable labels and value labels for the score table."""

from collections.abc import Mapping
from dataclasses import replace

from surveypca.config.study import StudyConfig
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.model.schema import Model


def build_column_metadata(
    study: StudyConfig, model: Model, passthrough_metadata: Mapping[str, ColumnMetadata]
) -> dict[str, ColumnMetadata]:
    """Return the metadata of each score-table column.

    `passthrough_metadata` is the source file's metadata for the id and `scores.keep` columns.
    """
    dimension_type = "component" if model.extraction == "pca" else "factor"
    component_names = {name: component.name for name, component in study.components.items()}
    variable_labels = {
        "wave": "Wave",
        "row": "Row in the data file",
        "segment_name": "Segment name",
        "reason": "Why there is no score",
        "synthetic": "Synthetic data: no real person gave these answers",
    }
    for model_component in model.components:
        variable_labels[model_component.name] = (
            component_names.get(model_component.name)
            or model_component.label
            or f"Score on the {dimension_type} {model_component.name}"
        )
    for subscale in model.subscales:
        label = component_names.get(subscale.component or "") or subscale.label or subscale.name
        variable_labels[subscale.name] = f"{label} (mean of {len(subscale.keys)} items)"
    metadata = {
        name: ColumnMetadata(variable_label) for name, variable_label in variable_labels.items()
    } | dict(passthrough_metadata)
    if study.segments:
        metadata["segment"] = ColumnMetadata(
            "Segment", {str(number): name for number, name in enumerate(study.segments.names, 1)}
        )
    if model.quantiles:
        max_quantile = str(len(model.quantiles.cuts) + 1)
        metadata["quantile"] = ColumnMetadata(
            f"Quantile of {model.main_component_names[0]}", {"1": "Lowest", max_quantile: "Highest"}
        )
    if len(study.id) == 1:
        metadata["id"] = replace(
            metadata["id"], wording=metadata["id"].wording or f"Respondent ({study.id[0]})"
        )
    return metadata
