"""Read, split and clean the waves of a study in memory, without Snakemake."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surveypca.analysis.in_memory import InMemoryStudyResults
from surveypca.config.read_requests import build_source_requests, list_source_keys
from surveypca.config.study import StudyConfig
from surveypca.config.wave_spec import build_wave_spec
from surveypca.errors import InputError, suggest_close_match
from surveypca.io.sources import SourceData, build_frame_source, read_source
from surveypca.model.schema import load_model
from surveypca.preprocessing.clean import clean_wave
from surveypca.preprocessing.split_waves import split_study, split_wave
lazy from surveypca.io.remote.download import fetch_source


def build_study_results(
    study_name: str, study: StudyConfig, data: pd.DataFrame | Mapping[Any, pd.DataFrame] | None = None
) -> InMemoryStudyResults:
    """Clean every wave and return the lazily computed results. `data` is as in `surveypca.run`."""
    study, sources = _load_sources(study, data)

    def get_sources(config: StudyConfig, wave_name: str) -> list[SourceData]:
        return [sources[key] for key in list_source_keys(build_wave_spec(config, wave_name))]

    splits = {
        name: split_wave(build_wave_spec(study, name), get_sources(study, name))
        for name, wave in study.waves.items()
        if wave.needs_split
    }
    expanded_study = split_study(study, splits)
    waves = {
        name: clean_wave(build_wave_spec(expanded_study, name), get_sources(expanded_study, name))
        for name in expanded_study.waves
    }
    saved_model = load_model(expanded_study.baseline.model) if expanded_study.baseline.model else None
    return InMemoryStudyResults(study_name, expanded_study, splits, waves, saved_model)


def _load_sources(
    study: StudyConfig, data: pd.DataFrame | Mapping[Any, pd.DataFrame] | None
) -> tuple[StudyConfig, dict[str, SourceData]]:
    """Return the study and the contents of its sources, keyed by source key.

    Each wave that has a DataFrame in `data` gets a separate source in the returned study.
    """
    if isinstance(data, Mapping):
        frames = {str(name): frame for name, frame in data.items()}
    else:
        frames = {} if data is None else dict.fromkeys(study.waves, data)
    valid_names = [
        *study.waves,
        *filter(None, (source.user_path for wave in study.waves.values() for source in wave.sources)),
    ]
    if unknown_names := [
        f"`{name}`{suggest_close_match(name, valid_names)}" for name in frames if name not in valid_names
    ]:
        raise InputError(
            f"data: {unknown_names[0]} is neither a wave of the study nor the path of one of its sources"
        )
    waves = {
        name: wave.model_copy(update={"source": wave.source.make_dataframe_source(name)})
        if name in frames
        else wave
        for name, wave in study.waves.items()
    }
    study, sources = study.model_copy(update={"waves": waves}), {}
    for key, request in build_source_requests(study).items():
        if request.source.user_path in frames:
            sources[key] = build_frame_source(request, frames[request.source.user_path])
            continue
        if request.source.is_remote:
            fetch_source(request.source)
        sources[key] = read_source(request)
    return study, sources
