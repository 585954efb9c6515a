"""The summary that `surveypca run` prints when it succeeds."""

import json
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from surveypca import paths
from surveypca.text import format_count, format_list

MAX_FINDING_LINES = 11  # with a line for each rule, a run then prints under 30
MAX_LISTED_STUDIES = 4
MAX_WIDTH = 120


def print_findings(outputs: Sequence[Path]) -> None:
    names = sorted(path.parent.name for path in outputs if path == paths.get_report_path(path.parent.name))
    if not names:
        return
    lines = [""]
    for name in names if len(names) <= MAX_LISTED_STUDIES else []:
        summary = json.loads(paths.get_summary_path(name).read_bytes())
        title = ("[Synthetic data] " if summary["is_synthetic"] else "") + summary["title"]
        title = textwrap.shorten(_strip_control_characters(title), _get_width(), placeholder=" …")
        path = paths.get_report_path(name).as_posix()
        if len(names) == 1:
            lines += [title, *_format_findings(summary), f"Report: {path}"]
        else:
            verdict = "" if summary["severity"] in ("", "ok") else f"{summary['severity']}: "
            lines.append(f"{path}, with {format_count(len(summary['warnings']), 'caution')}: {title}")
            lines += _wrap_paragraph(
                verdict + summary["latest_change"] if summary["latest_change"] else summary["headline"]
            )
    if len(names) > 1 and paths.INDEX in outputs:
        lines.append(f"All {len(names)} reports: {paths.INDEX.as_posix()}")
    if other_outputs := sorted(path.as_posix() for path in outputs if path.suffix != ".html"):
        lines.append(f"Also: {format_list(other_outputs, 6)}")
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "replace").decode(encoding), flush=True)


def _format_findings(summary: Mapping[str, Any]) -> list[str]:
    """Always include the first finding, and reserve up to half of the lines for cautions."""
    reserved = sum(map(len, _fit_paragraphs(summary["warnings"], MAX_FINDING_LINES // 2)))
    findings = _fit_paragraphs(summary["findings"], MAX_FINDING_LINES - reserved)
    findings = findings or list(map(_wrap_paragraph, summary["findings"][:1]))
    cautions = _fit_paragraphs(summary["warnings"], MAX_FINDING_LINES - sum(map(len, findings)))
    omitted_counts = {
        "more finding": len(summary["findings"]) - len(findings),
        "more caution": len(summary["warnings"]) - len(cautions),
    }
    omitted = " and ".join(format_count(number, noun) for noun, number in omitted_counts.items() if number)
    lines = [line for paragraph in (*findings, *cautions) for line in paragraph]
    return [*lines, f"  The report has {omitted}."] if omitted else lines


def _fit_paragraphs(paragraphs: list[str], max_lines: int) -> list[list[str]]:
    """Return the leading paragraphs that fit in `max_lines`. A truncated one could mislead."""
    wrapped_paragraphs = []
    for lines in map(_wrap_paragraph, paragraphs):
        if (max_lines := max_lines - len(lines)) < 0:
            break
        wrapped_paragraphs.append(lines)
    return wrapped_paragraphs


def _wrap_paragraph(paragraph: str) -> list[str]:
    text = _strip_control_characters(paragraph)
    return textwrap.wrap(text, _get_width(), initial_indent="  ", subsequent_indent="    ")


def _get_width() -> int:
    return max(40, min(shutil.get_terminal_size((MAX_WIDTH, 0)).columns, MAX_WIDTH) - 1)


def _strip_control_characters(text: str) -> str:
    """A label from a data file must not send escape sequences to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
