"""APA 7 typography: title case, and the spans of text that are set in italics."""

import re

MINOR_WORD_PATTERN = re.compile(
    "a|an|and|as|at|but|by|for|if|in|nor|of|off|on|or|per|so|the|to|up|via|vs|yet"
)
# Latin statistical symbols. One letter counts only before a relation or an argument, or as a whole cell.
SYMBOL_PATTERN = re.compile(
    r"(?<![\w'’-])(?:(?:SD|SE|df|Mdn|OR(?= =|$))(?=s?\b)|[BFMNRbdnprtz](?=²| ?[=<>≤≥]|\(\d|-values?\b))"
    r"|^[BFMNbdnprtz]$|(?<=\s)[np]$"
)
# A journal's title and volume, or else the title of a book.
REFERENCE_PATTERN = re.compile(
    r"(?<=[.?] )[^.?]+, \d+(?=(?:\([^)]+\))?, (?:Article )?\w?\d)|(?<=\d{4}\)\. )[^.(]+(?=(?:\([^)]+\))?\. [^.\d]+\.$)"
)


def to_title_case(title: str) -> str:
    """Capitalize the major words of `title`. Words with capitals, digits or underscores are unchanged."""

    def capitalize_word(match: re.Match[str]) -> str:
        is_first = not match.start() or title[: match.start()].endswith(": ")
        return match[0] if MINOR_WORD_PATTERN.fullmatch(match[0]) and not is_first else match[0].capitalize()

    return re.sub(r"(?<![^\s(-])[a-z]+(?:['’]s?)?(?![^\s,:;)-])", capitalize_word, title)


def split_italics(text: str, pattern: re.Pattern[str]) -> list[tuple[str, bool]]:
    """Split `text` into non-empty (span, is_italic) pairs, where the matches of `pattern` are italic."""
    spans, position = [], 0
    for match in pattern.finditer(text):
        spans += [(text[position : match.start()], False), (match[0], True)]
        position = match.end()
    return [span for span in (*spans, (text[position:], False)) if span[0]]
