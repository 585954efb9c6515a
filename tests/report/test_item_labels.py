from types import SimpleNamespace

import pytest

from surveypca.report.context import ReportContext

STEM = "Derived from question K12"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([f"{STEM} (Transport use)"] * 3, ["bus", "tram", "taxi"]),
        ([f"{STEM} use", f"{STEM} use", f"{STEM} cab"], ["bus", "tram", f"{STEM} cab"]),
        ([f"{STEM} coach", f"{STEM} rail", f"{STEM} cab"], ["coach", "rail", "cab"]),
    ],
)
def test_items_that_share_a_label_keep_their_names(labels, expected):
    item_labels = dict(zip(["bus", "tram", "taxi"], labels, strict=True))
    context = SimpleNamespace(item_labels=item_labels, _expand_category_labels=dict)
    context.distinct_labels = ReportContext.distinct_labels.func(context)
    assert list(ReportContext.truncated_labels.func(context).values()) == expected
