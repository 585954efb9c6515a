"""The Provenance section: source files, checksums, software versions and published tables."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from surveypca import __version__
from surveypca.report import published_tables
from surveypca.report.context import ReportContext
from surveypca.report.document import Code, Link, Note, Paragraph, Text, join_text, mark_page_only
from surveypca.report.sections.base import SectionContent, SectionSpec

LIBRARIES = ("numpy", "scipy", "pandas", "pandera", "statsmodels", "matplotlib", "snakemake")


@cache
def format_software_versions() -> str:
    library_versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"surveypca {__version__} (Python {platform.python_version()}, {library_versions})"


def build_section(context: ReportContext) -> SectionContent:
    if context.study.citation:
        yield Paragraph(f"Data: {context.study.citation}")
    yield from mark_page_only(_list_files(context))


def _list_files(context: ReportContext) -> SectionContent:
    for row in context.results.suitability.sources.to_dict("records"):
        origin = f", {row['origin']}" if row["origin"] else ""
        yield Note([f"Wave {row['wave']}: ", Code(row["file"]), f"{origin}. SHA-256 ", Code(row["sha256"])])
    table_links = [Link(name, f"tables/{name}.csv") for name in published_tables.list_table_names(context)]
    yield Note(
        [
            f"Made with {format_software_versions()}. The report comes with the frozen baseline, ",
            Link("model.json", "model.json"),
            ", and these tables at full precision: ",
            join_text(table_links, ", "),
            ".",
        ]
    )


def describe_methods(context: ReportContext) -> Iterator[Text]:
    yield f"We used surveypca {__version__}, with the random seed {context.study.analysis.seed}."


SECTION_SPEC: SectionSpec = SectionSpec(
    "provenance", "Provenance", build_section, describe_methods=describe_methods, part="appendix"
)
