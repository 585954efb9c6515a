"""What a high score means, in terms of the answers as the questionnaire has them."""

import numpy as np

from surveypca.report.context import ReportContext, memoize
from surveypca.report.formatting.phrases import MIN_SALIENT_LOADING
from surveypca.report.formatting.response_labels import get_labels_by_item
from surveypca.text import format_list, truncate_middle

MAX_CLAUSES = 3
MAX_LABEL_LENGTH = 80
MAX_NOTE_SCORES = 6


@memoize
def get_marker_items(context: ReportContext, score: str) -> dict[str, float]:
    """Return the keys of a subscale, or the salient loadings of a component by descending magnitude.

    In a rotated solution an item marks only the component on which it loads most, as in a subscale.
    """
    model = context.model
    if score not in model.component_names:
        subscale = next(subscale for subscale in model.subscales if subscale.name == score)
        ranking = get_marker_items(context, subscale.component) if subscale.component else {}
        return {item: subscale.keys[item] for item in [*ranking, *subscale.keys] if item in subscale.keys}
    all_loadings = model.loadings
    loadings = all_loadings[:, model.component_names.index(score)]
    marker_mask = np.abs(loadings).round(2) >= MIN_SALIENT_LOADING
    if context.is_rotated:
        marker_mask &= np.abs(loadings) >= np.abs(all_loadings[:, model.main_slice]).max(axis=1)
    items = context.items
    return {
        items[index]: float(loadings[index])
        for index in np.argsort(-np.abs(loadings), kind="stable")
        if marker_mask[index]
    }


def _describe_answer(context: ReportContext, item: str, is_high: bool) -> str:
    """Describe the answer that raises, or lowers, the analysed value of `item`. A category has no answer."""
    if item in context.category_by_column:
        return "" if is_high else "not"
    is_highest_code = is_high != (item in context.reverse_coded_items)
    labels = get_labels_by_item(context).get(item, [""])
    if label := labels[-1 if is_highest_code else 0]:
        return f"“{label}” on" if len(labels) == 2 else f"answers toward “{label}” on"
    return f"{'higher' if is_highest_code else 'lower'} values on"


def _group_items_by_answer(context: ReportContext, score: str, is_high: bool) -> dict[str, list[str]]:
    spellings: dict[str, str] = {}
    items_by_answer: dict[str, list[str]] = {}
    for item, loading in get_marker_items(context, score).items():
        answer = _describe_answer(context, item, (loading > 0) == is_high)
        items_by_answer.setdefault(spellings.setdefault(answer.casefold(), answer), []).append(item)
    return items_by_answer


@memoize
def describe_high_score(context: ReportContext, score: str, max_items: int) -> str:
    """Complete "A high score means …", naming the `max_items` strongest items for each answer."""
    items_by_answer = _group_items_by_answer(context, score, True)
    clauses = []
    for answer, items in list(items_by_answer.items())[:MAX_CLAUSES]:
        if len(items) == len(context.items):
            return f"{answer} {'both' if len(items) == 2 else f'all {len(items)}'} items"
        labels = [f"“{truncate_middle(context.distinct_labels[item], MAX_LABEL_LENGTH)}”" for item in items]
        clauses.append(f"{answer} {format_list(labels, max_items)}".strip())
    text = "; ".join(clauses)
    return f"{text}, among others" if len(items_by_answer) > MAX_CLAUSES else text


def format_pole(context: ReportContext, score: str, is_high: bool) -> str:
    """Return, say, ", toward “Agree”" if one answer moves `score` that way on all its items, or else ""."""
    answers = list(_group_items_by_answer(context, score, is_high))
    if len(answers) != 1 or "“" not in answers[0]:
        return ""
    return f", toward {answers[0][answers[0].index('“') :].removesuffix(' on')}"


def format_pole_note(context: ReportContext, scores: list[str]) -> str:
    """Return a figure note, with a leading space, on those `scores` that one answer raises on all their items."""
    names_by_pole: dict[str, list[str]] = {}
    for score in scores:
        if pole := format_pole(context, score, True):
            names_by_pole.setdefault(pole.removeprefix(", "), []).append(context.format_score_name(score))
    return "".join(f" High {format_list(names)}: {pole}." for pole, names in names_by_pole.items())


def format_direction_note(context: ReportContext, scores: list[str] | None = None) -> str:
    """Return a table note on what a high value of each of `scores`, by default the reported ones, means."""
    names_by_meaning: dict[str, list[str]] = {}
    for score in context.model.reported_score_names if scores is None else scores:
        if meaning := describe_high_score(context, score, 1):
            names_by_meaning.setdefault(meaning, []).append(context.format_score_name(score))
    sentences = [f"High {format_list(names)}: {meaning}." for meaning, names in names_by_meaning.items()]
    if len(sentences) > MAX_NOTE_SCORES:
        sentences[MAX_NOTE_SCORES:] = ["The loadings give the direction of the other scores."]
    return " ".join(sentences)
