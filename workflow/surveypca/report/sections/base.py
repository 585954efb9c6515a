"""The specification of a report section: its content, and its contributions to Findings and Method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from surveypca.report.context import ReportContext
from surveypca.report.document import Block, FigureReference, Part, Text, WarningBlock

SectionContent = Iterable[Block | FigureReference | None]  # None is skipped


def get_empty_tuple(context: ReportContext) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class SectionSpec:
    id: str  # its name in `report.sections`
    title: str  # {Noun} and {noun} are replaced by "component" or "factor"
    build_section: Callable[[ReportContext], SectionContent]  # a section with no blocks is omitted
    is_applicable: Callable[[ReportContext], bool] = lambda context: True  # if false, no other callback runs
    list_findings: Callable[[ReportContext], Iterable[Text]] = get_empty_tuple  # paragraphs
    # A warning whose verdict already stands beside a claim or in a table sets `is_collapsed`.
    list_warnings: Callable[[ReportContext], Iterable[WarningBlock]] = get_empty_tuple
    describe_methods: Callable[[ReportContext], Iterable[Text]] = get_empty_tuple  # sentences
    part: Part = "results"
