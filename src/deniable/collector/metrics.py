"""One replica's Prometheus metrics."""

from collections.abc import Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from deniable.collector.uploads import REASONS, Receipt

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
        for reason in REASONS:  # a series that starts at 0 shows its first rise
            self.refusals.labels(reason)
        self.commit_seconds = Histogram("deniable_commit_seconds", "Shared commits.", registry=registry)
        self.commit_queue = Gauge(
            "deniable_commit_queue", "Uploads that wait for a commit.", registry=registry
        )
        self.housekeeping_failures = Counter(
            "deniable_housekeeping_failures", "Passes of expiry and deletion that failed.", registry=registry
        )

    def count_receipts(self, receipts: Sequence[Receipt]) -> None:
        self._accepted.inc(sum(receipt.accepted for receipt in receipts))
        self._duplicates.inc(sum(receipt.duplicates for receipt in receipts))

    def render(self) -> bytes:
        return generate_latest(self._registry)
