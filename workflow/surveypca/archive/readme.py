"""Render the archive's README, following the Social Science Data Editors' template."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from surveypca.analysis.study_results import StudyResults, get_table_registry
from surveypca.archive import compare
from surveypca.archive.manifest import Manifest
from surveypca.text import format_count, to_text

# Resource usage is binned coarsely, so that run-to-run variation does not change the archive's bytes.
RUN_TIME_BINS = {
    600: "under 10 minutes",
    3_600: "under an hour",
    28_800: "under 8 hours",
    inf: "more than 8 hours",
}
MEMORY_BINS = {2_000: "under 2 GB", 8_000: "under 8 GB", 32_000: "under 32 GB", inf: "more than 32 GB"}
STORAGE_BINS = {
    25: "under 25 MB",
    250: "under 250 MB",
    2_000: "under 2 GB",
    25_000: "under 25 GB",
    inf: "more than 25 GB",
}
COPY_COUNT = 3  # of the data and results: archived, intermediate and regenerated
STAGES_WITH_CHECKS = ("suitability", "fit", "comparison")


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float  # total over all jobs
    megabytes: float  # peak memory of the largest job


def render_readme(
    results: StudyResults,
    manifest: Manifest,
    outputs: Mapping[str, Path],
    usage: ResourceUsage | None,
    rule_names: Mapping[str, str],
    data_bytes: int,
) -> str:
    environment = Environment(
        loader=PackageLoader("surveypca.archive"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": _escape_markdown, "counted": format_count}
    storage_megabytes = (
        COPY_COUNT * (data_bytes + sum(path.stat().st_size for path in outputs.values())) / 1e6
    )
    return environment.get_template("README.md").render(
        study=results.study,
        name=results.name,
        method="principal component" if results.model.extraction == "pca" else "factor",
        manifest=manifest,
        sources=_list_sources(results),
        exhibits=_list_exhibits(outputs, rule_names),
        publication_rule=rule_names.get("publication", ""),
        time=_get_bin_label(usage.seconds, RUN_TIME_BINS) if usage else "not recorded",
        memory=_get_bin_label(usage.megabytes, MEMORY_BINS) if usage and usage.megabytes else "not recorded",
        storage=_get_bin_label(storage_megabytes, STORAGE_BINS),
        machine=f"{platform.system()} on {platform.machine()}, with {os.process_cpu_count()} cores",
        tolerance=compare.TOLERANCE_DESCRIPTION,
    )


def _escape_markdown(text: object) -> str:
    return "".join(
        f"\\{character}" if character in "\\`*_[]<>|#&" else character for character in to_text(text)
    )


def _get_bin_label(value: float, bins: Mapping[float, str]) -> str:
    return next(label for upper_bound, label in bins.items() if value < upper_bound)


@dataclass(frozen=True)
class _SourceDescription:
    file: str
    sha256: str
    origin: str
    simulated: bool
    waves: list[str]


def _list_sources(results: StudyResults) -> list[_SourceDescription]:
    descriptions: dict[tuple[str, str], _SourceDescription] = {}
    source_table = results.suitability.sources[["wave", "file", "sha256", "origin"]]
    for wave, file, checksum, origin in source_table.itertuples(index=False, name=None):
        is_simulated = bool(results.study.waves[wave].source.simulate)
        descriptions.setdefault(
            (file, checksum), _SourceDescription(file, checksum, origin, is_simulated, [])
        ).waves.append(wave)
    return list(descriptions.values())


def _list_exhibits(outputs: Mapping[str, Path], rule_names: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Return the title, the Snakemake rule names and the file path of each exhibit."""
    exhibits = [("The report", ["report"], "report.html"), ("The model", ["model"], "model.json")]
    for file in sorted(outputs, key=lambda file: (not file.startswith("tables/"), file)):
        directory, stem = file.partition("/")[0], Path(file).stem
        if directory == "figures":
            exhibits.append((f"Figure: {stem.replace('_', ' ')}", ["figures"], file))
        elif directory == "tables":
            stages = [get_table_registry()[stem][0]] if stem in get_table_registry() else ["report"]
            exhibits.append(
                (
                    f"Table: {stem.replace('_', ' ')}",
                    [*STAGES_WITH_CHECKS] if stem == "checks" else stages,
                    file,
                )
            )
    return [
        (name, ", ".join(dict.fromkeys(rule_names[stage] for stage in stages if stage in rule_names)), file)
        for name, stages, file in exhibits
    ]
