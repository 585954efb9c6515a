"""The order of the report's sections, and their assembly into a `Document`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from surveypca.report import published_tables
from surveypca.report.assembly import assemble_sections
from surveypca.report.context import ReportContext, memoize
from surveypca.report.disclosure_notes import add_protection_note, list_suppression_notes
from surveypca.report.document import Document, RenderedFigure, SectionDraft, WarningBlock, mark_page_only
from surveypca.report.glossary import list_definitions
from surveypca.report.sections import (
    components,
    confirmatory,
    groups,
    methods,
    outcomes,
    provenance,
    quantiles,
    regression,
    reliability,
    retention,
    sample,
    segmentation,
    sensitivity_loadings,
    suitability,
    summary,
    trend,
    worked_example,
)
from surveypca.report.sections.base import SectionSpec

SECTION_SPECS = [
    sample.SECTION_SPEC,
    suitability.SECTION_SPEC,
    retention.SECTION_SPEC,
    components.SECTION_SPEC,
    reliability.SECTION_SPEC,
    confirmatory.SECTION_SPEC,
    trend.SECTION_SPEC,
    groups.SECTION_SPEC,
    quantiles.SECTION_SPEC,
    segmentation.SECTION_SPEC,
    outcomes.SECTION_SPEC,
    regression.SECTION_SPEC,
    sensitivity_loadings.SECTION_SPEC,
    worked_example.SECTION_SPEC,
    provenance.SECTION_SPEC,
]
# Every result rests on these, so Findings and Method describe them whatever `report.sections` lists.
CORE_SECTION_IDS = ("sample", "retention", "components", "provenance")


def list_section_specs(context: ReportContext) -> list[SectionSpec]:
    specs = [spec for spec in SECTION_SPECS if spec.is_applicable(context)]
    if context.study.report.known_plane:
        specs.remove(worked_example.SECTION_SPEC)
        specs.insert(0, replace(worked_example.SECTION_SPEC, part="results"))
    return specs


def _is_selected(context: ReportContext, section_id: str) -> bool:
    return context.study.report.sections is None or section_id in context.study.report.sections


def _partition_warnings(context: ReportContext) -> tuple[list[WarningBlock], list[WarningBlock]]:
    """Return the warnings for Findings, and those for the appendix. No choice of sections hides one."""
    specs = list_section_specs(context)
    repeated_warnings = [
        warning
        for warning in summary.collect_warnings(
            context, [spec for spec in specs if _is_selected(context, spec.id)]
        )
        if warning.is_collapsed
    ]
    warnings = summary.collect_warnings(context, specs)
    return [warning for warning in warnings if warning not in repeated_warnings], repeated_warnings


@memoize
def draft_sections(context: ReportContext) -> list[SectionDraft]:
    """Return Findings, each selected section, Method and the glossary."""
    specs, noun = list_section_specs(context), context.component_noun
    described_specs = [
        spec for spec in specs if spec.id in CORE_SECTION_IDS or _is_selected(context, spec.id)
    ]
    warnings, repeated_warnings = _partition_warnings(context)
    findings = summary.build_section(context, summary.collect_findings(context, described_specs), warnings)
    drafts = [
        SectionDraft("findings", "Findings", [*findings, *list_suppression_notes(context)], "summary"),
        SectionDraft("advice", "Advice on the verdicts", list(mark_page_only(repeated_warnings)), "appendix"),
        *(
            SectionDraft(
                spec.id,
                spec.title.format(Noun=noun.capitalize(), noun=noun),
                [add_protection_note(context, block) for block in spec.build_section(context)],
                spec.part,
            )
            for spec in specs
            if _is_selected(context, spec.id)
        ),
        SectionDraft("methods", "Method", list(methods.build_section(context, described_specs)), "method"),
    ]
    if _is_selected(context, "glossary"):
        definitions = list_definitions(drafts, noun)
        drafts.append(SectionDraft("glossary", "Glossary", list(mark_page_only(definitions)), "appendix"))
    return drafts


def build_document(
    context: ReportContext,
    rendered_figures: Mapping[str, RenderedFigure],
    drafts: Sequence[SectionDraft] = (),
) -> Document:
    """Assemble the report from `drafts`, which are built here if none are given."""
    sections, caption_labels = assemble_sections(
        drafts or draft_sections(context), rendered_figures, published_tables.list_table_names(context)
    )
    return Document(
        context.title,
        get_synthetic_notice(context),
        context.study.description,
        sections,
        context.study.is_synthetic,
        caption_labels,
    )


def get_synthetic_notice(context: ReportContext) -> str:
    if context.study.is_synthetic:
        return "Synthetic data: no real person gave these answers."
    return "The saved baseline was fitted to synthetic data." if context.model.synthetic else ""
