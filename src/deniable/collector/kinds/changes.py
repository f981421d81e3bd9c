"""What changed between two results of one question."""

import math

from deniable.collector.kinds.result import QuestionResult
from deniable.collector.kinds.rows import Change, Share
from deniable.stats.intervals import normal_quantile


def measure_changes(result: QuestionResult, versus: QuestionResult) -> tuple[Change, ...]:
    """The variances are added. That is exact for different installs; shared permanent noise only cancels."""
    earlier = {(row.group, row.value): row for row in (*versus.estimates, *(versus.overall or ()))}
    return tuple(
        _subtract(row, earlier[row.group, row.value], result, versus)
        for row in (*result.estimates, *(result.overall or ()))
        if (row.group, row.value) in earlier
    )


def _subtract(row: Share, earlier: Share, result: QuestionResult, versus: QuestionResult) -> Change:
    # The interval rests on the unbiased figures, since shrinkage pulls a real change towards zero.
    difference = row.estimate - earlier.estimate
    unbiased = row.unbiased_share - earlier.unbiased_share if row.mean is None else difference
    error = math.hypot(row.unbiased_std_error, earlier.unbiased_std_error)
    # Capped clients may hold the value unseen, in either window.
    least, least_error = unbiased - _bound_capped(earlier, versus), _widen(error, versus)
    most, most_error = unbiased + _bound_capped(row, result), _widen(error, result)
    low = min(least - normal_quantile() * least_error, difference)
    high = max(most + normal_quantile() * most_error, difference)
    if row.mean is None:
        low, high = max(low, -1.0), min(high, 1.0)
    z = max(least / least_error, -most / most_error, 0) if error else 0
    return Change(row.value, difference, error, low, high, math.erfc(z / math.sqrt(2)), row.group)


def _bound_capped(row: Share, result: QuestionResult) -> float:
    if result.capped_share is None:
        return 0.0
    # All who are capped may be in one subgroup, whose own interval has the limit for that.
    return result.capped_share if row.group is None else row.ci_high - row.share


def _widen(error: float, result: QuestionResult) -> float:
    return math.hypot(error, result.capped_std_error or 0)
