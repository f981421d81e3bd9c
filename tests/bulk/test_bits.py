import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deniable.bulk.bits import Reports, pack_bytes, pack_characters
from deniable.bulk.counts import Counts
from deniable.bulk.summing import Summer
from deniable.mechanisms.errors import InputError


def make_reports(n, k, m, seed=0, rate=0.5):
    rng = np.random.default_rng(seed)
    bits, cohorts = (rng.random((n, k)) < rate).astype(np.uint8), rng.integers(0, m, n).astype(np.uint16)
    return Reports(cohorts, pack_characters(bits[:, ::-1] + 48), k), bits


def count(reports, m):
    summer = Summer(m, reports.k)
    summer.add(reports)
    return summer.flush()


@pytest.mark.parametrize("rate", [0.5, 1])
@pytest.mark.parametrize(
    ("n", "k", "m"),
    [(0, 8, 2), (1, 1, 1), (7, 65, 300), (5000, 33, 1), (40_000, 512, 16), (300, 4096, 3), (9000, 9, 65536)],
)
def test_counts_equal_a_plain_sum(n, k, m, rate):
    reports, bits = make_reports(n, k, m, rate=rate)
    expected = np.zeros((m, k + 1), np.int64)
    np.add.at(expected, reports.cohorts, np.column_stack([np.ones(n, np.int64), bits]))
    assert (count(reports, m) == expected).all()


@given(
    st.lists(st.lists(st.sampled_from([0, 1, 126, 127, 128, 254, 3000]), min_size=5, max_size=5), max_size=3)
)
def test_one_summer_counts_batches_whose_cohorts_are_empty_or_end_at_a_group_edge(batches):
    summer, expected = Summer(5, 70), np.zeros((5, 71), np.int64)
    for sizes in batches:
        reports, bits = make_reports(sum(sizes), 70, 5, rate=0.9)
        reports.cohorts[:] = np.random.default_rng(0).permutation(np.repeat(np.arange(5), sizes))
        summer.add(reports[:100])
        summer.add(reports[100:])
        summer.flush()
        np.add.at(expected, reports.cohorts, np.column_stack([np.ones(len(bits), np.int64), bits]))
    assert (summer.table == expected).all()


@given(st.integers(1, 200), st.integers(0, 100))
def test_text_and_bytes_round_trip(k, seed):
    reports, bits = make_reports(5, k, 3, seed)
    assert (reports.unpack() == bits).all()
    assert (pack_characters(reports.to_characters()) == reports.words).all()
    assert (pack_bytes(reports.to_bytes()) == reports.words).all()
    assert int.from_bytes(reports.to_bytes()[0].tobytes(), "little") == int(
        reports.to_characters()[0].tobytes(), 2
    )


@given(st.lists(st.integers(0, 500), max_size=5), st.randoms(use_true_random=False))
def test_counts_merge_in_any_order(cuts, shuffler):
    reports, _ = make_reports(500, 20, 6)
    edges = [0, *sorted(cuts), 500]
    parts = [Counts(count(reports[edges[i] : edges[i + 1]], 6)) for i in range(len(edges) - 1)]
    shuffler.shuffle(parts)
    assert sum(parts[1:], parts[0]) == Counts(count(reports, 6))


@pytest.mark.parametrize("table", [[[1, 2]], [[1, -1]], [[1.5, 1]], [[np.nan, 0]], [1, 2], [["1", "1"]]])
def test_impossible_counts_are_refused(table):
    with pytest.raises(InputError):
        Counts(table)
