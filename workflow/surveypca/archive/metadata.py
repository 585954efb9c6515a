"""Generate CITATION.cff and RO-Crate metadata for repositories and reference managers."""

import json
from collections.abc import Mapping
from typing import Any

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from surveypca import __version__
from surveypca.analysis.study_results import StudyResults
from surveypca.archive.manifest import CODE_PREFIX
from surveypca.archive.relocate_study import to_yaml
from surveypca.config.archive import ORCID_URL_PREFIX, Author

CRATE_FILE_NAME = "ro-crate-metadata.json"
CRATE_VERSION = "1.3"


def render_citation(results: StudyResults) -> str:
    settings = results.study.archive
    content: dict[str, Any] = {
        "cff-version": "1.2.0",
        "message": "Please cite this replication archive, and the source of its data.",
        "type": "dataset",
        "title": _format_title(results),
        "authors": [_to_cff_author(author) for author in dict.fromkeys(settings.authors)]
        or [{"name": "To be completed by the author"}],
    }
    if settings.date:
        content["date-released"] = settings.date.isoformat()
    if settings.licence:
        content["license-url" if "://" in settings.licence else "license"] = settings.licence
    software = {"type": "software", "title": "surveypca", "version": __version__}
    return to_yaml(
        content | {"references": [software | {"authors": [{"name": "The surveypca contributors"}]}]}
    )


def _to_cff_author(author: Author) -> dict[str, str]:
    return _drop_empty_fields(
        {
            "name": author.name,
            "family-names": author.family,
            "given-names": author.given,
            "affiliation": author.affiliation,
            "orcid": ORCID_URL_PREFIX + author.orcid if author.orcid else "",
        }
    )


def _drop_empty_fields(fields: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}


def _format_title(results: StudyResults) -> str:
    title = f"Replication archive for: {results.study.title or results.name}"
    return f"{title} (synthetic data)" if results.study.is_synthetic else title


def render_crate(results: StudyResults, checksums: Mapping[str, str]) -> str:
    crate, settings = ROCrate(version=CRATE_VERSION), results.study.archive
    crate.name = _format_title(results)
    crate.description = (
        results.study.description or "The study file, code and results of an analysis of survey items."
    )
    crate.license = crate.add(_make_licence_entity(crate, settings.licence))
    if settings.date:
        crate.datePublished = settings.date.isoformat()
    else:  # rocrate defaults to the current time, which is not the publication date and is not reproducible
        del crate.root_dataset["datePublished"]
    for author_number, author in enumerate(dict.fromkeys(settings.authors), 1):
        crate.root_dataset.append_to("author", _add_author_entity(crate, author, author_number))
    code_entity = crate.add_dataset(dest_path=CODE_PREFIX, properties={"name": f"surveypca {__version__}"})
    code_entity["license"] = crate.add(_make_licence_entity(crate, "MIT"))
    for name, checksum in checksums.items():
        if not name.startswith(CODE_PREFIX):
            crate.add_file(dest_path=name, properties={"name": name.rpartition("/")[2], "sha256": checksum})
    return json.dumps(crate.metadata.generate(), indent=2, sort_keys=True, ensure_ascii=False) + "\n"


def _make_licence_entity(crate: ROCrate, licence: str) -> ContextEntity:
    """Return the licence entity. RO-Crate requires one, and accepts a statement that there is no licence."""
    if not licence:
        identifier = "#no-licence"
        name = "No licence stated"
        description = (
            "The authors have granted no licence here. Ask them before you reuse the data or the results."
        )
    else:
        identifier = licence if "://" in licence else f"https://spdx.org/licenses/{licence}"
        name = licence
        description = f"The terms are at {identifier}"
    return ContextEntity(
        crate, identifier, {"@type": "CreativeWork", "name": name, "description": description}
    )


def _add_author_entity(crate: ROCrate, author: Author, author_number: int) -> ContextEntity:
    properties = {
        "@type": "Organization" if author.name else "Person",
        "name": author.name or f"{author.given} {author.family}".strip(),
        "familyName": author.family,
        "givenName": author.given,
    }
    identifier = ORCID_URL_PREFIX + author.orcid if author.orcid else f"#author-{author_number}"
    entity = crate.add(ContextEntity(crate, identifier, _drop_empty_fields(properties)))
    if author.affiliation:
        organization = {"@type": "Organization", "name": author.affiliation}
        entity["affiliation"] = crate.add(ContextEntity(crate, f"#affiliation-{author_number}", organization))
    return entity
