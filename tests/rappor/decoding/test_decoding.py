import csv
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deniable import InputError, rappor
from deniable.bulk.candidate_map import CandidateMap, hash_candidates
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.decoys import compute_decoy_tail
from deniable.rappor.simulation.populations import shape_shares
from deniable.report.charts import Histogram

PAPER = Params(128, 2, 16, 0.5, 0.75, 0.5)
ZIPF = shape_shares("zipf", 60)
METHODS = pytest.mark.parametrize("method", ["default", "paper"])


def decoys(count):
    return [f"nobody-{number}" for number in range(count)]


def detected(result):
    return {row.value for row in result.estimates if row.detected}


def run(cli, folder, *more):
    files = [x for name in ("params", "counts", "map") for x in (f"--{name}", folder / f"{name}.csv")]
    return cli("rappor", "decode", *files, "--json", *more).json


@METHODS
def test_the_reference_collections(cli, reference, method):
    rows = run(cli, reference / "rappor/e2e", "--method", method)["estimates"]
    truth = pd.read_csv(reference / "rappor/e2e/true_values.csv").value.value_counts(normalize=True)
    assert {row["value"]: row["share"] for row in rows if row["detected"]} == pytest.approx(
        dict(truth), abs=0.011
    )
    rows = run(cli, reference / "rappor/example", "--method", method)["estimates"]
    assert (rows[0]["value"], rows[0]["share"]) == ("V_1", pytest.approx(0.033, abs=0.001))
    assert sum(row["detected"] for row in rows) >= 90


def test_the_output_folder_has_google_rappors_files(cli, reference, tmp_path):
    folder = reference / "rappor/e2e"
    run(cli, folder, "--output-dir", tmp_path / "new")
    ours, theirs = (
        list(csv.reader(path.read_text().splitlines()))
        for path in (tmp_path / "new/results.csv", folder / "results.csv")
    )
    assert (ours[0], ours[1][0], len(ours)) == (theirs[0], theirs[1][0], len(theirs))
    metrics = json.loads((tmp_path / "new/metrics.json").read_text())
    assert (metrics["sample_size"], metrics["num_detected"]) == (20_000, 10)
    assert 0 <= metrics["missing_var"] < 0.05


@METHODS
def test_the_correction_and_alpha_decide_what_is_detected(collect, method):
    names, counts, _ = collect(PAPER, ZIPF, 10**6)
    settings = [{}, {"correction": "Bonferroni"}, {"correction": "Bonferroni", "alpha": 1e-12}]
    loose, strict, strictest = (
        detected(rappor.decode(PAPER, counts, candidates=names, method=method, **x)) for x in settings
    )
    assert loose > strict > strictest


CASES = {
    "a short list": (PAPER, ZIPF, 10**6, 60, slice(None)),
    "a long list": (PAPER, ZIPF, 10**7, 900, slice(None)),
    "the commonest value unlisted": (PAPER, ZIPF, 10**7, 60, slice(1, None)),
    "p above q": (Params(64, 2, 16, 0.75, 0.25, 0.5), ZIPF, 10**6, 60, slice(None)),
    "one cohort": (Params(256, 2, 1, 0.25, 0.75, 0.5), shape_shares("zipf", 10), 10**5, 10, slice(None)),
    "ten billion reports": (PAPER, ZIPF, 10**10, 60, slice(None)),
    "more values than cells": (
        Params(16, 2, 16, 0.25, 0.75, 0.5),
        shape_shares("exponential", 520),
        10**9,
        0,
        slice(None),
    ),
    "too many candidates to tell apart": (Params(256, 1, 4, 0.25, 0.75, 0.5), ZIPF, 10**6, 1100, slice(None)),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_and_few_detections_are_false(collect, case):
    params, shares, clients, absent, listed = CASES[case]
    covered, found = [], []
    for seed in range(8):
        names, counts, truth = collect(params, shares, clients, seed)
        for row in rappor.decode(params, counts, candidates=names[listed] + decoys(absent)).estimates:
            share = sum(truth.get(value, 0) for value in row.names)
            covered += [row.ci_low <= share <= row.ci_high] * bool(share or row.detected)
            found += [share > 0] * row.detected
    assert np.mean(covered) >= 0.9
    assert found.count(False) <= 0.1 * len(found)
    assert len(found) >= 8 * 5 or case == "more values than cells"


def test_a_list_with_no_real_value_rarely_detects_anything(collect):
    params, runs = Params(64, 2, 8, 0.5, 0.75, 0.5), 200
    alarms = naive = 0
    for seed in range(runs):
        _, counts, _ = collect(params, shape_shares("zipf", 20), 10**7, seed)
        result = rappor.decode(params, counts, candidates=decoys(40))
        alarms += bool(detected(result))
        naive += max(row.unbiased_share for row in result.estimates) > 3.02 * (7.875e-7) ** 0.5
    assert alarms <= 0.085 * runs
    assert naive > 0.5 * runs  # judged by the randomization's noise alone, these counts would mislead


def test_the_decoys_tail_matches_drawn_decoys():
    rng = np.random.default_rng(0)
    cells = rng.lognormal(size=(8, 64))
    scores = cells[np.arange(8)[:, None, None], rng.integers(64, size=(8, 2, 10**6))].sum(axis=(0, 1))
    z = np.array([2.0, 3.0, 4.0])
    drawn = (stats.zscore(scores)[:, None] > z).mean(axis=0)
    assert compute_decoy_tail(cells, 2, z) == pytest.approx(drawn, rel=0.2)
    assert drawn[-1] > 10 * stats.norm.sf(4)


@METHODS
def test_unequal_and_empty_cohorts_are_weighted(collect, method):
    names, large, truth = collect(PAPER, ZIPF, 10**7)
    table = np.where(np.arange(16)[:, None] < 8, large.table, collect(PAPER, ZIPF, 200)[1].table)
    table[12:] = 0
    rows = rappor.decode(PAPER, table, candidates=names, method=method).estimates
    assert max(abs(row.share - truth[row.value]) for row in rows) < 0.005


@METHODS
def test_basic_rappor_and_yes_no_get_exact_intervals(method):
    basic = Params(3, 1, 1, 0.25, 0.75, 0, "index")
    rows = rappor.decode(basic, [[8, 4, 2, 3]], candidates=["a", "b", "c"], method=method).estimates
    assert [(row.value, row.share) for row in rows] == [("a", 0.5), ("c", 0.25), ("b", 0)]
    (row,) = rappor.decode(Params(1, 1, 2, 0.75, 0.25, 0), [[600, 360], [400, 240]], method=method).estimates
    exact = stats.binomtest(400, 1000).proportion_ci()
    assert (row.value, row.share, row.ci_low) == (
        "yes",
        pytest.approx(0.3),
        pytest.approx(2 * exact.low - 0.5),
    )


@METHODS
def test_one_candidate_and_nothing_to_detect_are_results(collect, method):
    names, counts, _ = collect(PAPER, [0.3], 10**5)
    result = rappor.decode(PAPER, counts, candidates=names, method=method)
    assert (result.estimates[0].share, result.unlisted_share) == pytest.approx((0.3, 0.7), abs=0.03)
    assert abs(result.no_value_share - 0.7) < 3 * result.no_value_std_error
    result = rappor.decode(PAPER, collect(PAPER, ZIPF, 5)[1], candidates=decoys(30), method=method)
    assert not detected(result)
    assert "too few" in result.notes[0]


@METHODS
def test_twins_are_one_group_with_one_total(collect, method):
    names, counts, truth = collect(PAPER, ZIPF, 10**6)
    cells = hash_candidates(names, PAPER).cells
    twinned = CandidateMap((*names, "twin"), np.vstack([cells, cells[0, ::-1]]), 128, 16)
    first, second = rappor.decode(PAPER, counts, map=twinned, method=method).estimates[:2]
    assert (first.same_as, second.same_as, first.share) == (("twin",), (names[0],), second.share)
    assert first.share == pytest.approx(truth[names[0]], abs=0.01)


def test_near_twins_are_never_split_with_confidence(collect):
    holds = []
    for seed in range(30):
        names, counts, truth = collect(PAPER, [0.05, 0.5], 10**6, seed)
        cells = hash_candidates(names, PAPER).cells
        near = np.append(cells[0, :-1], cells[0, -1] ^ 1)
        hashed = CandidateMap((*names, "near"), np.vstack([cells, near]), 128, 16)
        holds += [
            row.ci_low <= truth.get(row.value, 0) <= row.ci_high
            for row in rappor.decode(PAPER, counts, map=hashed).estimates
        ]
    assert np.mean(holds) >= 0.9


def test_notes_say_only_what_the_table_may_miss():
    params = Params(3, 1, 1, 0.25, 0.75, 0, "index")

    def notes(*ones):
        return rappor.decode(params, [[8000, *ones]], candidates=["a", "b", "c"]).notes

    assert notes(4400, 3200, 2400) == ("Privacy: ε is 2.1973 for one report.",)
    assert "Rarer ones may be there unseen" in notes(4800, 3200, 2000)[0]
    assert "leave 20.00% unexplained" in notes(3600, 3200, 2400)[0]


def test_the_same_files_give_the_same_output_and_it_says_what_is_shrunk(collect):
    names, counts, _ = collect(PAPER, ZIPF, 10**6)
    first, second = (rappor.decode(PAPER, counts, candidates=names + decoys(600)) for _ in range(2))
    assert first.to_json() == second.to_json()
    assert "shrunk" in first.summary()
    assert not first.warnings
    assert min(row.unbiased_share for row in first.estimates) < 0 <= min(row.share for row in first.estimates)


def test_it_says_why_little_was_found(collect):
    names, counts, _ = collect(PAPER, ZIPF, 10**7)

    def warning(params=PAPER, table=counts, listed=names):
        return rappor.decode(params, table, candidates=listed).warnings[0]

    assert "misses common values" in warning(listed=names[1:])
    assert "roughly 21." in warning(listed=names[1:])
    assert "contradict the parameters" in warning(Params(128, 2, 16, 0.5, 0.75, 0.75))
    assert "with hash md5." in warning(Params(128, 2, 16, 0.5, 0.75, 0.5, "md5-java"))
    assert "reverse order" in warning(table=np.c_[counts.reports, counts.ones[:, ::-1]])


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (["10", "9", "-1"], ["-1", "9", "10"]),
        (["5 or more", "under 1", "1 to under 5"], ["under 1", "1 to under 5", "5 or more"]),
    ],
)
def test_numbers_and_bins_are_charted_in_order(values, order):
    result = rappor.decode(Params(3, 1, 1, 0.25, 0.75, 0, "index"), [[80, 40, 25, 30]], candidates=values)
    assert isinstance(result.presentation.charts[0], Histogram)
    assert result.presentation.charts[0].labels == order
    assert len(result.plot().axes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": np.ones((16, 65), int)}, "64 bits"),
        ({"counts": np.zeros((16, 129), int)}, "no reports"),
        ({"correction": "made-up"}, "FDR or Bonferroni"),
        ({"alpha": float("nan")}, "alpha"),
        ({"candidates": None}, "`candidates` or `map`"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        rappor.decode(PAPER, **{"counts": np.ones((16, 129), int), "candidates": ["a"]} | options)


@METHODS
@pytest.mark.parametrize(("p", "m", "clients"), [("0.000336", 16, 20_000), ("0.018", 128, 2000)])
def test_common_values_keep_their_coverage_under_light_noise(collect, method, p, m, clients):
    params, errors = Params(256, 1, m, p, 0.5, 0, "sha256"), []
    for seed in range(20):
        names, counts, truth = collect(params, np.array([0.5, 0.5]), clients, seed)
        rows = rappor.decode(params, counts, candidates=[*names, "absent"], method=method).estimates[:2]
        errors += [(row.share - truth[row.value]) / (row.ci_high - row.share) for row in rows]
    assert np.mean(np.abs(errors) < 1) >= 0.9 and abs(np.mean(errors)) < 0.25


def test_common_unlisted_values_under_light_noise_are_not_blamed_on_the_hash(collect):
    params = Params(256, 1, 16, "0.000336", 0.5, 0, "sha256")
    for seed in range(6):
        names, counts, _ = collect(params, shape_shares("zipf", 100), 20_000, seed)
        (warning,) = rappor.decode(params, counts, candidates=names[3:]).warnings
        assert "misses common values" in warning


def test_shares_add_to_no_more_than_the_whole(collect):
    shares, readings = [], []
    for seed in range(20):
        names, counts, _ = collect(PAPER, shape_shares("zipf", 12), 200_000, seed)
        found = rappor.decode(PAPER, counts, candidates=names).tidy()
        shares.append(found.share.sum())
        readings.append(found.unbiased_share.sum())
    assert max(shares) < 1 + 1e-9 and max(readings) > 1.01
