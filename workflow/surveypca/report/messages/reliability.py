"""Messages for the checks on reliability and item diagnostics."""

from dataclasses import replace

from surveypca.analysis.fit import checks
from surveypca.analysis.fit.reliability import MIN_ALPHA
from surveypca.report.context import ReportContext
from surveypca.report.document import Text, join_text
from surveypca.report.formatting.numbers import format_against_threshold, format_correlation
from surveypca.report.formatting.phrases import MIN_SALIENT_LOADING, format_item_list, format_text_list
from surveypca.report.messages.registry import CheckMessage, describe_check

MAX_LISTED_ITEM_SETS = 8


def format_alpha(alpha: float) -> str:
    return format_against_threshold(alpha, MIN_ALPHA)


@describe_check.register
def _describe_alpha(check: checks.CronbachAlphaCheck, context: ReportContext) -> CheckMessage:
    unreliable_sets = [item_set for item_set in check.subscales if not item_set.alpha >= MIN_ALPHA]
    finding: Text = ["Cronbach's alpha is ", format_alphas(check, context), "."]
    if 0 < len(unreliable_sets) < len(check.subscales):
        other_sets_note = f"; for the others it is {format_correlation(MIN_ALPHA)} or more."
        finding = [
            "Cronbach's alpha is ",
            format_alphas(replace(check, subscales=unreliable_sets), context),
            other_sets_note,
        ]
    return CheckMessage(
        "Alpha",
        finding,
        [
            "A sum with an alpha under .70 understates its correlations with other variables. Report it, or add items."
        ],
    )


def format_alphas(check: checks.CronbachAlphaCheck, context: ReportContext) -> Text:
    """Format the alpha of each item set, as the phrase that completes "alpha is …"."""
    item_sets = check.subscales
    has_reverse_coded_items = any(
        keying_sign < 0 for item_set in item_sets for keying_sign in item_set.keys.values()
    )
    reversal_note = " (with negatively keyed items reverse-coded)" if has_reverse_coded_items else ""
    if len(item_sets) > MAX_LISTED_ITEM_SETS:
        alpha_values = [item_set.alpha for item_set in item_sets]
        return (
            f"from {format_alpha(min(alpha_values))} to {format_alpha(max(alpha_values))} for "
            f"{len(item_sets)} sets of items{reversal_note}"
        )
    parts: list[Text] = []
    for item_set in item_sets:
        if check.source == "subscales":
            item_set_text: Text = context.format_component_name(item_set.name)
        elif len(item_set.keys) == len(context.items):
            item_set_text = f"all {len(item_set.keys)} items"
        elif item_set.name:
            item_set_text = f"the {len(item_set.keys)} items of {item_set.name}"
        else:
            item_set_text = ["the set of ", format_item_list(context, list(item_set.keys), 3)]
        parts.append(
            [
                f"{format_alpha(item_set.alpha)}{' (standardised)' if item_set.is_standardised else ''} for ",
                item_set_text,
            ]
        )
    return [format_text_list(parts) if check.source != "oblimin" else join_text(parts, "; "), reversal_note]


@describe_check.register
def _describe_item_diagnostics(check: checks.ItemDiagnosticsCheck, context: ReportContext) -> CheckMessage:
    if check.is_miskeyed:
        advice = "Do not use those subscales' scores or reliabilities until these items are reversed. "
    else:
        advice = (
            "The results can be used. Items that load weakly or cross-load blur a scale, so read them and "
            "decide whether to keep them. "
        )
    finding: Text = (
        describe_flagged_items(check, context)
        or f"Each item loads clearly on one {context.component_noun}, in the direction of the others."
    )
    return CheckMessage(
        "Items",
        finding,
        [advice, "No item was changed; the lines to do so are in the appendix, under Reliability."],
    )


def describe_flagged_items(check: checks.ItemDiagnosticsCheck, context: ReportContext) -> Text:
    rotation_suffix = (
        " after an oblimin rotation" if context.model.retained > 1 and not context.is_rotated else ""
    )
    reversal_note = "" if check.is_miskeyed else ", which alpha and any subscale allow for"
    diagnostics = [
        (
            check.low_loading_items,
            "load",
            f"under {format_correlation(MIN_SALIENT_LOADING)} on every {context.component_noun}{rotation_suffix}",
        ),
        (check.cross_loading_items, "cross-load", f"on two {context.component_noun}s{rotation_suffix}"),
        (check.negatively_keyed_items, "correlate", f"negatively with the rest of the scale{reversal_note}"),
    ]
    return join_text(
        [format_item_list(context, items, 12), f" {verb}{'s' if len(items) == 1 else ''} {description}."]
        for items, verb, description in diagnostics
        if items
    )
