"""The base class of checks. Each check is a dataclass of values, from which the report writes its message."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

SEVERITIES = ("ok", "warn", "fail")


@dataclass(frozen=True)
class Check:
    name: ClassVar[str]
    value: float
    severity: str


def get_severity(should_warn: object, should_fail: object = False) -> str:
    return "fail" if should_fail else "warn" if should_warn else "ok"


def get_max_severity(severities: Iterable[str]) -> str:
    return max(severities, key=SEVERITIES.index, default="ok")
