"""One replica's Prometheus metrics."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest

from deniable.collector.uploads import Receipt

# A series' `_created` sample would be the exact time of its first report.
disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._accepted = Counter("deniable_reports_accepted", "Reports counted.", registry=registry)
        self._duplicates = Counter("deniable_reports_duplicate", "Repeats of an id.", registry=registry)
        self.refusals = Counter(
            "deniable_refusals", "Reports, or whole uploads, refused.", ["reason"], registry=registry
        )
        self.commit_seconds = Histogram("deniable_commit_seconds", "Shared commits.", registry=registry)

    def count_receipts(self, receipts: Sequence[Receipt]) -> None:
        self._accepted.inc(sum(receipt.accepted for receipt in receipts))
        self._duplicates.inc(sum(receipt.duplicates for receipt in receipts))

    def render(self) -> bytes:
        return generate_latest(self._registry)
