"""Serialise a cleaned wave as two standard Parquet files: one of rows, and one of clusters."""

import base64
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from pydantic import BaseModel

from surveypca.config.wave_spec import WaveSpec
from surveypca.parallel import split_rows
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.preprocessing.clean_wave import CleanWave, Provenance, ScreeningFlags
from surveypca.preprocessing.design_matrix import ResponseMatrix
from surveypca.preprocessing.matrix_wave import SummaryMatrixWave
from surveypca.stats.correlation.pearson import EmDiagnostics, Moments
from surveypca.stats.survey.sample import (
    MISSING_CODE,
    Matrix,
    ReplicateFactors,
    SurveyDesign,
    Vector,
    get_missing_mask,
)

METADATA_KEY = "surveypca"
# An item's column is named after the item. These prefixes prevent collisions with the other columns.
GROUP_PREFIX, VARIABLE_PREFIX, PASSTHROUGH_PREFIX, EXCLUSION_PREFIX, WAVE_PREFIX = (
    "(group) ",
    "(variable) ",
    "(kept) ",
    "(left out) ",
    "(wave) ",
)


class _WaveMetadata(BaseModel, ser_json_inf_nan="constants"):
    """The wave's non-columnar data. It has no format version, because a code change rebuilds the files."""

    spec: WaveSpec
    provenance: Provenance
    serialized_moments: str
    em: EmDiagnostics | None = None
    categories: dict[str, dict[str, str]] = {}
    levels: dict[str, tuple[list[str], list[str]]] = {}  # the names and codes of each categorical column
    has_psus: bool = False
    replicate_scale: float | None = None


def save_wave(wave: CleanWave | SummaryMatrixWave, rows_path: Path, clusters_path: Path) -> None:
    if isinstance(wave, SummaryMatrixWave):
        metadata = _WaveMetadata(
            spec=wave.spec,
            provenance=wave.provenance,
            serialized_moments=_serialize_moments(wave.pearson_moments),
        )
        _write_parquet({"item": pa.array(wave.spec.items)}, rows_path, metadata)
        _write_parquet({"stratum": pa.array([], pa.int32())}, clusters_path)
        return
    encoded_variables = {GROUP_PREFIX + name: variable for name, variable in wave.groups.items()} | {
        VARIABLE_PREFIX + name: variable for name, variable in wave.variables.items()
    }
    replicate_factors = wave.design.replicate_factors
    metadata = _WaveMetadata(
        spec=wave.spec,
        provenance=wave.provenance,
        serialized_moments=_serialize_moments(wave.pearson_moments),
        em=wave.pearson_moments.em,
        categories=wave.responses.categories,
        levels={
            name: (variable.names, variable.codes)
            for name, variable in encoded_variables.items()
            if isinstance(variable, CategoricalVariable)
        },
        has_psus=wave.design.has_psus,
        replicate_scale=replicate_factors.scale if replicate_factors else None,
    )
    _write_parquet(_build_row_columns(wave, encoded_variables), rows_path, metadata)
    cluster_columns = {"stratum": pa.array(wave.design.stratum_index)}
    if wave.cluster_keys is not None:
        cluster_columns |= {
            f"{name} in the file": pa.array(column) for name, column in wave.cluster_keys.items()
        }
    if replicate_factors:
        cluster_columns |= {
            f"replicate factor {replicate_number}": pa.array(factor_column)
            for replicate_number, factor_column in enumerate(replicate_factors.factors.T, 1)
        }
    _write_parquet(cluster_columns, clusters_path)


def _build_row_columns(
    wave: CleanWave, encoded_variables: dict[str, Vector | CategoricalVariable]
) -> dict[str, pa.Array]:
    columns = {WAVE_PREFIX + "row": pa.array(wave.passthrough_columns.index.to_numpy())}
    columns |= {
        PASSTHROUGH_PREFIX + str(name): pa.array(column) for name, column in wave.passthrough_columns.items()
    }
    for item, item_responses in zip(
        wave.responses.items, _transpose_in_blocks(wave.responses.values), strict=True
    ):
        if item in wave.responses.categories:
            columns[item] = _to_dictionary_array(
                np.where(get_missing_mask(item_responses), -1, item_responses),
                list(wave.responses.categories[item]),
            )
        else:
            columns[item] = pa.array(
                item_responses,
                mask=missing_mask if (missing_mask := get_missing_mask(item_responses)).any() else None,
            )
    for name, variable in encoded_variables.items():
        columns[name] = (
            _to_dictionary_array(variable.level_indices, variable.names)
            if isinstance(variable, CategoricalVariable)
            else pa.array(variable, from_pandas=True)
        )
    columns |= {
        EXCLUSION_PREFIX + reason: pa.array(row_mask) for reason, row_mask in wave.unusable_masks.items()
    }
    wave_columns = {
        "weight": wave.weights,
        "cluster": wave.design.cluster_index,
        "outlier": wave.screening.outlier_mask,
        "straight": wave.screening.straight_liner_mask,
        "distance": wave.screening.squared_distance,
    }
    return columns | {WAVE_PREFIX + name: pa.array(values) for name, values in wave_columns.items()}


def _transpose_in_blocks(matrix: Matrix) -> Matrix:
    """Return a contiguous transpose, copied in blocks that fit the CPU cache."""
    transposed_matrix = np.empty(matrix.shape[::-1], matrix.dtype)
    for row_slice in split_rows(*matrix.shape):
        transposed_matrix[:, row_slice] = matrix[row_slice].T
    return transposed_matrix


def _to_dictionary_array(index: Vector, names: list[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(index.astype(np.int16), mask=index < 0), pa.array(names, pa.string())
    )


def _write_parquet(columns: dict[str, pa.Array], path: Path, metadata: _WaveMetadata | None = None) -> None:
    table = pa.table(columns)
    with pyarrow.parquet.ParquetWriter(
        path,
        table.schema,
        compression="none",
        write_statistics=False,
        use_dictionary=[field.name for field in table.schema if pa.types.is_dictionary(field.type)],
        column_encoding={
            schema_field.name: "DELTA_BINARY_PACKED"
            for schema_field in table.schema
            if pa.types.is_integer(schema_field.type)
        },
    ) as writer:
        writer.write_table(table)
        if metadata:
            writer.add_key_value_metadata({METADATA_KEY: metadata.model_dump_json(exclude_defaults=True)})


def _serialize_moments(pearson_moments: Moments) -> str:
    buffer = io.BytesIO()
    np.save(
        buffer,
        np.vstack(
            [
                pearson_moments.mean,
                pearson_moments.sd,
                pearson_moments.correlation,
                pearson_moments.pairwise_n,
            ]
        ),
    )
    return base64.b64encode(buffer.getvalue()).decode()


def _deserialize_moments(text: str) -> Moments:
    stacked_rows = np.load(io.BytesIO(base64.b64decode(text)))
    correlation, pair_size = np.split(stacked_rows[2:], 2)
    return Moments(stacked_rows[0], stacked_rows[1], correlation, pair_size)


def load_wave(rows_path: Path, clusters_path: Path) -> CleanWave | SummaryMatrixWave:
    with pyarrow.parquet.ParquetFile(rows_path) as file:
        metadata = _WaveMetadata.model_validate_json(file.metadata.metadata[METADATA_KEY.encode()])
        spec, pearson_moments = metadata.spec, _deserialize_moments(metadata.serialized_moments)
        if spec.wave.source.matrix:
            return SummaryMatrixWave(spec, pearson_moments, metadata.provenance)
        responses = _read_responses(file, metadata)
        table = file.read([name for name in file.schema_arrow.names if name not in spec.items])

    def select_by_prefix(prefix: str) -> dict[str, pa.ChunkedArray]:
        return {
            name.removeprefix(prefix): table[name] for name in table.column_names if name.startswith(prefix)
        }

    def read_categorical(name: str) -> CategoricalVariable:
        names, codes = metadata.levels[name]
        return CategoricalVariable(_get_level_indices(table[name], names), names, codes)

    wave_columns = {name: column.to_numpy() for name, column in select_by_prefix(WAVE_PREFIX).items()}
    design, keys = _read_design(clusters_path, wave_columns["cluster"], metadata)
    index = pd.Index(wave_columns["row"])
    passthrough_columns = {
        name: column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get).array
        for name, column in select_by_prefix(PASSTHROUGH_PREFIX).items()
    }
    wave = CleanWave(
        spec=spec,
        responses=responses,
        weights=wave_columns["weight"],
        design=design,
        unusable_masks={
            reason: column.to_numpy() for reason, column in select_by_prefix(EXCLUSION_PREFIX).items()
        },
        groups={name: read_categorical(GROUP_PREFIX + name) for name in select_by_prefix(GROUP_PREFIX)},
        variables={
            name: read_categorical(VARIABLE_PREFIX + name)
            if VARIABLE_PREFIX + name in metadata.levels
            else column.to_numpy()
            for name, column in select_by_prefix(VARIABLE_PREFIX).items()
        },
        passthrough_columns=pd.DataFrame(passthrough_columns, index),
        cluster_keys=keys,
        provenance=metadata.provenance,
    )
    wave.pearson_moments, wave.screening = (
        replace(pearson_moments, em=metadata.em),
        ScreeningFlags(wave_columns["outlier"], wave_columns["straight"], wave_columns["distance"]),
    )
    return wave


def _get_level_indices(column: pa.ChunkedArray, names: list[str]) -> Vector:
    return column.to_pandas().cat.set_categories(names).cat.codes.to_numpy(np.int16)


def _read_responses(file: pyarrow.parquet.ParquetFile, metadata: _WaveMetadata) -> ResponseMatrix:
    items, categories = metadata.spec.items, metadata.categories
    is_compact = not any(pa.types.is_floating(file.schema_arrow.field(item).type) for item in items)
    missing_value = MISSING_CODE if is_compact else np.nan
    values = np.empty((file.metadata.num_rows, len(items)), np.int8 if is_compact else float)
    start = 0
    for row_group in range(file.num_row_groups):
        table = file.read_row_group(row_group, items)
        columns = np.empty((len(items), len(table)), values.dtype)
        for item_index, item in enumerate(items):
            if item in categories:
                level_indices = _get_level_indices(table[item], list(categories[item]))
                columns[item_index] = np.where(level_indices < 0, missing_value, level_indices)
            else:
                columns[item_index] = table[item].fill_null(missing_value).to_numpy()
        for row_slice in split_rows(len(table), len(items)):
            values[start:][row_slice] = columns[:, row_slice].T
        start += len(table)
    return ResponseMatrix(values, items, categories)


def _read_design(
    path: Path, cluster: Vector, metadata: _WaveMetadata
) -> tuple[SurveyDesign, pd.DataFrame | None]:
    with pyarrow.parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        replicate_columns = [name for name in names if name.startswith("replicate")]
        table = file.read([name for name in names if name not in replicate_columns])
        factors = np.empty((len(table), len(replicate_columns)), np.float32, order="F")
        for replicate_index, name in enumerate(replicate_columns):
            factors[:, replicate_index] = file.read([name])[0].to_numpy()
    replicate_factors = (
        ReplicateFactors(factors, metadata.replicate_scale) if metadata.replicate_scale else None
    )
    keys = (
        table.drop_columns("stratum").to_pandas().set_axis(["key", "stratum"], axis=1)
        if len(table.columns) > 1
        else None
    )
    return SurveyDesign(cluster, table["stratum"].to_numpy(), metadata.has_psus, replicate_factors), keys
