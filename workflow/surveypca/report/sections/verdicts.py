"""The one verdict on whether a comparison may be quoted, which stands beside its claim and under its table."""

from dataclasses import dataclass

from surveypca.analysis.check import get_max_severity
from surveypca.report.document import Badge, Text, join_text, mark_page_only_text

INSTRUCTIONS = {"ok": "May be quoted.", "warn": "Quote with this caveat.", "fail": "Do not quote."}
PREDICATES = {
    "ok": "are comparable",
    "warn": "are comparable only with reservations",
    "fail": "are not comparable",
}


@dataclass(frozen=True)
class Verdict:
    comparability: str  # the severity of any noninvariance
    subject: str  # plural, such as "The groups"
    reasons: Text  # sentences on comparability
    caveat: str = ""  # a sentence on a missing test, or on a sensitivity analysis that changes the conclusion

    @property
    def severity(self) -> str:
        return get_max_severity([self.comparability, "warn" if self.caveat else "ok"])

    @property
    def summary(self) -> Text:
        suffix = ", but the result is uncertain" if self.severity != self.comparability else ""
        return [
            mark_page_only_text([Badge(self.severity), f" {INSTRUCTIONS[self.severity]} "]),
            f"{self.subject} {PREDICATES[self.comparability]}{suffix}.",
        ]

    @property
    def text(self) -> Text:
        return join_text([self.summary, self.reasons, self.caveat])
