"""A job's threads, memory and run time, from the size of its data files and the number of items."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from surveypca.config.source import SourceConfig

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
COMPRESSION_RATIO = 8  # approximate size as text of a file in any other format


@dataclass(frozen=True)
class JobSize:
    megabytes: float
    item_count: int

    @classmethod
    def from_sources(cls, sources: Iterable[SourceConfig], item_count: int) -> Self:
        return cls(sum(_estimate_bytes(source, item_count) for source in sources) / 2**20, item_count)

    @property
    def threads(self) -> int:
        work = self.megabytes + self.item_count**2 / 1000
        return 1 if work < 4 else 2 if work < 50 else 4 if work < 500 else 8

    @property
    def memory_megabytes(self) -> int:
        matrix_megabytes = min(self.item_count**2 / 25, 1500) + self.item_count**2 / 200
        return int(600 + 6 * self.megabytes + matrix_megabytes)

    @property
    def minutes(self) -> int:
        return int(10 + self.megabytes / 20 + self.item_count**3 / 1e7)


def _estimate_bytes(source: SourceConfig, item_count: int) -> int:
    if source.simulate:
        return 2 * source.simulate.respondents * item_count
    size = source.local_path.stat().st_size if source.local_path.is_file() else 0
    return size * (1 if source.local_path.suffix.lower() in TEXT_SUFFIXES else COMPRESSION_RATIO)
