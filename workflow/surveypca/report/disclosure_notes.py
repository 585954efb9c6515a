"""The notes that say how disclosure control changed the results."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from surveypca.analysis.disclosure.control import PublishedResults
from surveypca.analysis.disclosure.rules import TableProtection
from surveypca.limits import MIN_GROUP_SIZE
from surveypca.preprocessing.disclosure_risk import MIN_MINORITY_COUNT
from surveypca.report.context import ReportContext
from surveypca.report.document import Note, TableBlock, join_text
from surveypca.text import format_list


def _get_protections(context: ReportContext) -> Mapping[str, TableProtection]:
    return context.results.protections if isinstance(context.results, PublishedResults) else {}


def add_protection_note[BlockType](context: ReportContext, block: BlockType) -> BlockType | TableBlock:
    """Return `block`, with a note if it is a table whose source tables were rounded or lost rows."""
    if not isinstance(block, TableBlock):
        return block
    protections, sentences = _get_protections(context), []
    titles = {grouping.column: grouping.title for grouping in context.study.group}
    for protection in filter(None, map(protections.get, block.source_tables or [block.name])):
        subjects_by_step: dict[str, list[str]] = {}
        for name, steps in protection.rounding_steps.items():
            step_text = " or ".join(np.format_float_positional(step, 12, trim="-") for step in sorted(steps))
            subject = f"by {titles.get(name, name)}" if name else "for the full sample"
            subjects_by_step.setdefault(step_text, []).append(subject)
        if clauses := [
            f"figures {format_list(subjects, 20)} are rounded to {step_text}"
            for step_text, subjects in subjects_by_step.items()
        ]:
            scope = ", in the waves at risk" if len(context.waves) > 1 else ""
            sentences.append(
                f"So that subtraction discloses no respondent, {format_list(clauses, 20)}{scope}."
            )
        if protection.small_cell_columns:
            sentences.append(f"Results that rest on fewer than {MIN_GROUP_SIZE} respondents are not shown.")
        if protection.complemented_outcomes:
            sentences.append(
                "Where a rare category would follow by subtraction, the next smallest is also suppressed."
            )
    return replace(block, note=join_text([block.note, *dict.fromkeys(sentences)])) if sentences else block


def list_suppression_notes(context: ReportContext) -> Iterator[Note]:
    for wave in context.waves:
        protections = _get_protections(context).values()
        if names := {
            name for protection in protections for name in protection.suppressed_columns.get(wave, ())
        }:
            yield Note(
                f"In {wave}, fewer than {MIN_MINORITY_COUNT} respondents dominate {format_list(sorted(names))}. "
                "Correlations, loadings and coefficients that would disclose them are suppressed; the scores are "
                "unaffected."
            )
