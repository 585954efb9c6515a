"""Encode a DataFrame's responses for scoring by a saved model."""

import numpy as np
import pandas as pd

from surveypca.config.analysis import CleaningConfig
from surveypca.config.derived_variables import list_source_columns, select_variables
from surveypca.config.read_requests import build_wave_requests
from surveypca.config.source import SourceConfig
from surveypca.config.study import StudyConfig
from surveypca.config.wave import WaveConfig
from surveypca.config.wave_spec import ItemCoding, WaveSpec
from surveypca.io.readers.raw_table import build_table_from_frame
from surveypca.io.sources import build_frame_source
from surveypca.preprocessing import validation
from surveypca.preprocessing.clean import validate_responses
from surveypca.preprocessing.column_set import ColumnSet
from surveypca.preprocessing.derive_variables import add_variables
from surveypca.preprocessing.design_matrix import ResponseMatrix
from surveypca.preprocessing.encode_wave import encode_wave
from surveypca.preprocessing.merge import merge_sources, prepare_wave_tables

FRAME_WAVE_NAME = "data"


def add_derived_items(data: pd.DataFrame, study: StudyConfig) -> pd.DataFrame:
    """Return `data` with each of the study's derived items that it lacks and has the source columns for."""
    if not isinstance(data, pd.DataFrame) or study.variables.keys().isdisjoint(study.items):
        return data
    table = build_table_from_frame(data, study.columns)
    names = [
        name
        for name in study.items
        if name not in table.cells and set(list_source_columns(study.variables, [name])) <= set(table.cells)
    ]
    columns = ColumnSet(
        table.cells, table.metadata, np.ones(len(data), bool), study.cleaning.nonresponse == "drop"
    )
    cells = add_variables(columns, select_variables(study.variables, names)).cells
    return data.assign(**{name: cells[name].array for name in names})


def encode_frame(data: pd.DataFrame, codings: list[ItemCoding], cleaning: CleaningConfig) -> ResponseMatrix:
    """Encode `data`, skipping every validation that needs more than one row.

    The result omits the items that have no column in `data`.
    """
    spec = WaveSpec(
        name=FRAME_WAVE_NAME,
        wave=WaveConfig(source=SourceConfig(path=FRAME_WAVE_NAME)),
        columns=[coding.item for coding in codings],
        codings=codings,
        cleaning=cleaning,
        is_baseline_wave=False,
    )
    tables = prepare_wave_tables(spec, [build_frame_source(build_wave_requests(spec)[0], data)])
    encoded_wave = encode_wave(spec, merge_sources(spec, tables), validation.build_wave_schema(spec))
    validate_responses(spec, encoded_wave)
    responses = encoded_wave.to_response_matrix()
    return responses.select_items([item for item in responses.items if item in tables[0].cells])
