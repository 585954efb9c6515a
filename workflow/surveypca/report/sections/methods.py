"""The Method section, in journal style: every section's method sentences."""

from collections.abc import Sequence

from surveypca.report.context import ReportContext
from surveypca.report.document import Code, Paragraph, Text, iter_runs, join_text
from surveypca.report.sections.base import SectionContent, SectionSpec

PARAGRAPH_INDICES = {"sample": 0, "assumptions": 1, "retention": 1, "components": 1, "reliability": 1}


def build_section(context: ReportContext, section_specs: Sequence[SectionSpec]) -> SectionContent:
    """Yield a paragraph each on the data, the solution and the subsequent analyses."""
    paragraphs: list[list[Text]] = [[], [], []]
    for spec in section_specs:
        paragraphs[PARAGRAPH_INDICES.get(spec.id, 2)] += spec.describe_methods(context)
    for sentences in paragraphs:
        yield Paragraph(
            [run.text if isinstance(run, Code) else run for run in iter_runs(join_text(sentences))]
        )
