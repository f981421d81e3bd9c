"""Reads the values of one size out of `tree` counts, byte by byte, keeping the best few beginnings."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from deniable.bulk.tree import split_cohorts
from deniable.mechanisms.rappor import tree
from deniable.rappor.discovery.evidence import TAG_COST, Evidence, Find, is_convincing, measure_length
from deniable.rappor.discovery.text_prior import Contexts, TextPrior, advance
from deniable.stats.arrays import Floats

_FLOOR = -15.0  # a beginning that scores less is dropped even where there is room
_CUT_COST = 1.0
_LONGEST_CHARACTER = 4
_UNIT = 1 / 32  # scores are summed as 16-bit integers, which is twice as fast
_BYTES = np.arange(256, dtype=np.uint32)


def search_size(
    evidence: Evidence, prior: TextPrior, size: int, max_bytes: int, width: int
) -> tuple[list[Find], Floats]:
    """The convincing bodies of that size, and the score that a beginning needed after each byte."""
    length = measure_length(size)
    cells, cohorts = evidence.score_cells(size), split_cohorts(length, evidence.m)
    rounded = np.rint(cells / _UNIT).astype(np.int16)
    # Row s of a cohort's window holds the score of each next byte, where the shift is s.
    windows = sliding_window_view(np.hstack([rounded, rounded]), tree.BITS, axis=1)

    digests = tags = np.zeros(1, np.uint32)
    states, contexts, scores = tree.absorb(digests, length), np.zeros(1, np.int64), np.zeros(1, np.float32)
    steps, cutoffs = [], np.full(size + 1, _FLOOR)
    for position in range(size + 1):
        logs = _get_logs(prior, contexts, position, size, max_bytes)
        found = np.zeros(logs.shape, np.int16)
        for cohort, shifts in zip(
            cohorts[position], tree.compute_shift(states, cohorts[position][:, None]), strict=True
        ):
            found += windows[cohort][shifts]
        totals = found * np.float32(_UNIT)
        totals += logs
        totals += scores[:, None]

        kept = np.flatnonzero(totals > _FLOOR)
        if position == size:
            parents, byte = kept >> 8, _BYTES[kept & 0xFF]
            kept = kept[tree.absorb(digests[parents], byte) >> 24 == tags[parents] if size else byte == 0]
        if len(kept) > width:
            kept = kept[np.argpartition(totals.take(kept), -width)[-width:]]
            cutoffs[position] = totals.take(kept[0])
        if not len(kept):
            return [], cutoffs
        parents, byte = kept >> 8, _BYTES[kept & 0xFF]
        steps.append((parents, byte, -logs.take(kept), found.take(kept) * _UNIT))
        states, scores = tree.absorb(states[parents], byte), totals.take(kept)
        if position:
            tags, digests = tags[parents], tree.absorb(digests[parents], byte)
            contexts = advance(contexts[parents], byte)
        else:
            tags, digests, contexts = byte, digests[parents], contexts[parents]

    checks = []
    for these in cohorts[size + 1 :]:
        checks.append(cells[these, tree.compute_shift(states[:, None], these)].sum(axis=1))
        states = tree.absorb(states, 0)
    hopeful = np.flatnonzero((sum(checks) > 0) & (scores + sum(checks) > 0))
    messages, costs, support = _trace_back(steps, hopeful)
    costs = np.pad(costs, ((0, 0), (0, tree.CHECK_BYTES)))
    gains = np.hstack([support, np.transpose(checks)[hopeful]]) - costs
    finds = [
        Find(message[1:].astype(np.uint8).tobytes(), cost)
        for message, cost, gain in zip(messages, costs, gains, strict=True)
        if is_convincing(gain)
    ]
    return [find for find in finds if _is_text(find.body)], cutoffs


def _get_logs(
    prior: TextPrior, contexts: Contexts, position: int, size: int, max_bytes: int
) -> NDArray[np.float32]:
    if position == 0:
        return np.full((1, 256), -TAG_COST, np.float32)
    logs = prior.get_logs(contexts)
    if position == size and size - 1 > max_bytes - _LONGEST_CHARACTER:
        if size > max_bytes:
            logs[:] = -np.inf
        logs[:, tree.CUT_MARK[0]] = -_CUT_COST
    return logs


def _trace_back(steps: Sequence[tuple[NDArray[np.number], ...]], paths: NDArray[np.intp]) -> Floats:
    """What each step recorded along those paths: bytes, costs and evidence, each with a row a path."""
    columns = []
    for parents, *recorded in reversed(steps):
        columns.append([values[paths] for values in recorded])
        paths = parents[paths].astype(np.intp)
    return np.array(columns[::-1], float).transpose(1, 2, 0)


def _is_text(body: bytes) -> bool:
    try:
        body.removesuffix(tree.CUT_MARK).decode()
    except UnicodeDecodeError:
        return False
    return True
