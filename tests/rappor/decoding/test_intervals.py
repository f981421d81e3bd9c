"""Stored right values, and intervals that are neither too narrow nor too wide."""

import numpy as np
import pytest

from deniable import rappor
from deniable.bulk.candidate_map import CandidateMap
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.simulation.populations import draw_counts, shape_shares
from tests.rappor.intervals import assert_calibrated

# Made-up counts of 80,000 clients, of whom 50.0% hold apple, 29.8% pear and 20.1% plum.
STORED = [
    [10116, 5515, 4247, 4543, 3756, 5070, 4500, 3886, 3807],
    [9991, 3755, 4964, 3695, 3778, 3692, 4539, 4987, 4273],
    [9997, 3699, 5474, 3710, 3767, 3721, 5056, 4590, 4415],
    [9938, 3842, 3752, 4309, 4527, 3719, 5378, 4991, 4419],
    [9920, 5735, 4291, 4252, 3739, 4447, 4945, 3771, 3709],
    [10019, 4404, 3701, 3722, 4969, 4224, 5079, 4479, 3680],
    [10131, 5034, 4343, 3826, 4564, 4282, 3745, 5056, 4627],
    [9888, 5065, 4903, 5008, 3700, 3670, 3777, 3754, 3730],
]
# By weighted least squares with an intercept for each cohort, computed apart from the decoder.
RIGHT = {
    "apple": (0.5002, 0.0064),
    "pear": (0.2961, 0.0061),
    "plum": (0.1958, 0.0063),
    "fig": (0.0035, 0.0062),
}


@pytest.mark.parametrize(("method", "tolerance"), [("default", 0.001), ("paper", 0.002)])
def test_stored_counts_give_the_stored_shares(method, tolerance):
    found = rappor.decode(Params(8, 2, 8, 0.25, 0.75, 0.5), STORED, candidates=list(RIGHT), method=method)
    for row, (value, (share, error)) in zip(found.estimates, RIGHT.items(), strict=True):
        assert (row.value, row.detected) == (value, value != "fig")
        assert row.unbiased_share == pytest.approx(share, abs=tolerance)
        assert row.unbiased_std_error == pytest.approx(error, rel=0.1)
        assert row.ci_high == pytest.approx(share + 1.96 * error, abs=0.003)
        assert row.ci_low == pytest.approx(max(share - 1.96 * error, 0), abs=0.003)


def decode_runs(collect, params, shares, clients, runs, listed=slice(None), absent=0, **options):
    for seed in range(runs):
        names, counts, truth = collect(params, shares, clients, seed)
        candidates = [*names[listed], *(f"nobody-{seed}.{x}" for x in range(absent))]
        for row in rappor.decode(params, counts, candidates=candidates, **options).estimates:
            yield row, sum(truth.get(name, 0) for name in row.names)


@pytest.mark.parametrize(
    ("params", "method"),
    [
        (Params(128, 2, 16, 0.5, 0.75, 0.5), "default"),
        (Params(128, 2, 16, 0.5, 0.75, 0.5), "paper"),
        (Params(20, 1, 1, 0.5, 0.75, 0.5, "index", [*map(str, range(20))]), "default"),
    ],
    ids=["default", "paper", "direct"],
)
def test_intervals_are_as_wide_as_the_errors(collect, params, method):
    assert_calibrated(
        decode_runs(collect, params, shape_shares("zipf", 20), 10**6, 15, method=method), widest=1.2
    )


@pytest.mark.parametrize("clients", [5000, 20_000, 40_000, 10**6])
def test_unlisted_values_do_not_add_to_a_common_one_under_light_noise(collect, clients):
    params = Params(32, 4, 64, 0.02, 0.5, 0)
    pairs = list(decode_runs(collect, params, [0.55, 0.27, 0.18], clients, 60, slice(1)))
    assert_calibrated(pairs, least=0.88)  # 60 intervals
    errors = [row.share - truth for row, truth in pairs]
    assert abs(np.mean(errors)) < 0.3 * np.std(errors)


@pytest.mark.parametrize(("k", "h", "m", "absent"), [(32, 4, 4, 255), (32, 4, 4, 60), (8, 1, 32, 255)])
def test_the_few_values_detected_among_few_cells_are_covered(collect, k, h, m, absent):
    params, shares = Params(k, h, m, 0.25, 0.75, 0.5), shape_shares("zipf", 100)
    pairs = decode_runs(collect, params, shares, 10**6, 30, slice(1, None, 2), absent)
    assert_calibrated([(row, truth) for row, truth in pairs if row.detected], least=0.88)


def test_the_short_cuts_for_large_problems_change_little(collect, monkeypatch):
    params = Params(128, 2, 16, 0.5, 0.75, 0.5)
    names, counts, _ = collect(params, shape_shares("zipf", 100), 10**7)
    candidates = [*names[2:], *map(str, range(3000))]
    exact = rappor.decode(params, counts, candidates=candidates).tidy().set_index("value")
    monkeypatch.setattr("deniable.rappor.decoding.prior._MOST_UNBINNED", 0)
    monkeypatch.setattr("deniable.rappor.decoding.decoys._MOST_CELLS", 0)
    quick = rappor.decode(params, counts, candidates=candidates).tidy().set_index("value").loc[exact.index]
    for column in ("share", "ci_high"):
        assert ((quick[column] - exact[column]).abs() < 0.1 * exact.unbiased_std_error).all()
    assert abs(quick.detected.sum() - exact.detected.sum()) <= 1


def test_hundreds_of_candidates_for_each_cell_still_give_the_common_values():
    params, rng = Params(128, 2, 8, 0.5, 0.75, 0.5), np.random.default_rng(0)
    bits, names = rng.integers(128, size=(250_000, 8, 2)), tuple(map(str, range(250_000)))
    held = CandidateMap.of_bits(names[:3000], bits[:3000], 128)
    counts, holders = draw_counts(params, held, shape_shares("zipf", 3000), 14 * 10**6, rng)
    found = rappor.decode(params, counts, map=CandidateMap.of_bits(names, bits, 128))
    assert [row.value for row in found.estimates[:5]] == list(names[:5])
    assert [row.share for row in found.estimates[:5]] == pytest.approx(holders[:5] / 14e6, abs=0.004)


def test_the_hash_is_checked_on_the_start_of_a_long_list(collect, monkeypatch):
    monkeypatch.setattr("deniable.rappor.decoding.diagnosis._MOST_REHASHED", 16 * 10)
    names, counts, _ = collect(Params(128, 2, 16, 0.5, 0.75, 0.5), shape_shares("zipf", 30), 10**7)
    found = rappor.decode(Params(128, 2, 16, 0.5, 0.75, 0.5, "sha256"), counts, candidates=names)
    assert [warning.code for warning in found.warnings] == ["contradicts-hash"]
