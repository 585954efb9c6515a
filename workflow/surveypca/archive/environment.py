"""Collect the source code and the dependency versions that produced the results."""

import json
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from surveypca import __version__

PACKAGE_DIRECTORY = Path(__file__).parents[1]
LOGGER_PLUGIN = "snakemake_logger_plugin_surveypca"


def _list_requirements(distribution_name: str, extras: set[str]) -> list[Requirement]:
    requirements = map(Requirement, distribution(distribution_name).requires or [])
    return [
        requirement
        for requirement in requirements
        if not requirement.marker
        or any(requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras})
    ]


def get_installed_versions() -> dict[str, str]:
    """Return the installed versions of surveypca and its transitive dependencies."""
    versions, visited, pending_requirements = (
        {"surveypca": __version__},
        set(),
        _list_requirements("surveypca", set()),
    )
    while pending_requirements:
        requirement = pending_requirements.pop()
        name = canonicalize_name(requirement.name)
        if (name, *sorted(requirement.extras)) not in visited:
            visited.add((name, *sorted(requirement.extras)))
            versions[name] = distribution(name).version
            pending_requirements += _list_requirements(name, requirement.extras)
    return dict(sorted(versions.items()))


def read_package_files() -> dict[str, bytes]:
    paths = (path.relative_to(PACKAGE_DIRECTORY) for path in PACKAGE_DIRECTORY.rglob("*") if path.is_file())
    return {
        f"surveypca/{path.as_posix()}": (PACKAGE_DIRECTORY / path).read_bytes()
        for path in paths
        if path.parts[0] != "examples"
        and not any(part == "__pycache__" or part[0] == "." for part in path.parts)
    }


def build_source_tree() -> dict[str, bytes]:
    """Return the files of a pip-installable project, built from the installed package."""
    pyproject_sections = [
        '[build-system]\nrequires = ["hatchling>=1.27"]\nbuild-backend = "hatchling.build"\n',
        f'[project]\nname = "surveypca"\nversion = "{__version__}"\nlicense = "MIT"\nrequires-python = ">=3.15"',
        f"dependencies = "
        f"{json.dumps(sorted(str(requirement) for requirement in _list_requirements('surveypca', set())), indent=4)}\n",
        '[project.scripts]\nsurveypca = "surveypca.cli.main:main"\n',
        f'[tool.hatch.build]\nignore-vcs = true\npackages = ["surveypca", "{LOGGER_PLUGIN}"]\n',
    ]
    licence = distribution("surveypca").read_text("licenses/LICENSE") or ""
    return read_package_files() | {
        f"{LOGGER_PLUGIN}/__init__.py": (
            PACKAGE_DIRECTORY.parent / LOGGER_PLUGIN / "__init__.py"
        ).read_bytes(),
        "pyproject.toml": "\n".join(pyproject_sections).encode(),
        "LICENSE": licence.encode(),
    }
