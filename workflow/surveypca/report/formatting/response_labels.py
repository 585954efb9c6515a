"""Labels for the response categories of ordinal items."""

from collections import Counter
from collections.abc import Sequence

from surveypca.model.schema import ModelItem
from surveypca.report.context import ReportContext, memoize
from surveypca.text import to_text

MIN_LABEL_AGREEMENT = 0.8  # proportion of items above which a label counts as common


@memoize
def get_labels_by_item(context: ReportContext) -> dict[str, list[str]]:
    """Return each ordinal item's response labels, in code order.

    The study file takes precedence over the data file. A missing or purely numeric label is "".
    """
    wave, table = context.study.waves[context.study.reference_wave], context.results.suitability.value_labels
    file_labels = {}
    if table is not None and not (wave.recode or wave.reverse):
        file_labels = {
            (item, code): label
            for item, code, label in context.filter_reference_wave(table)[
                ["item", "code", "label"]
            ].to_numpy()
        }

    def get_label(item: ModelItem, code: float) -> str:
        value_label = item.scale.values.get(code) or file_labels.get((item.name, to_text(code)), "")
        return "" if value_label == to_text(code) else value_label

    return {
        item.name: [get_label(item, code) for code in item.scale.codes]
        for item in context.model.items
        if item.scale.codes
    }


def find_common_label(labels: Sequence[str]) -> str:
    """Return the most frequent of `labels`, ignoring case, or "" unless it exceeds `MIN_LABEL_AGREEMENT`."""
    modal_label, frequency = Counter(label.casefold() for label in labels).most_common(1)[0]
    return (
        next(label for label in labels if label.casefold() == modal_label)
        if frequency > MIN_LABEL_AGREEMENT * len(labels)
        else ""
    )


def get_endpoint_labels(context: ReportContext) -> dict[str, tuple[str, str]]:
    """Return each item's lowest and highest response labels, before reverse coding.

    Binary items are omitted, because their display labels already name the high response.
    """
    return {
        item: (labels[0], labels[-1])
        for item, labels in get_labels_by_item(context).items()
        if len(labels) > 2 and labels[0] and labels[-1]
    }


def get_common_endpoint_labels(context: ReportContext) -> tuple[str, str] | None:
    """Return the endpoint labels common to all items with over two categories, or None if they differ."""
    endpoint_labels = list(get_endpoint_labels(context).values())
    polytomous_count = sum(len(item.scale.codes) > 2 for item in context.model.items)
    is_uniform = len({(low.casefold(), high.casefold()) for low, high in endpoint_labels}) == 1
    return endpoint_labels[0] if is_uniform and len(endpoint_labels) == polytomous_count else None
