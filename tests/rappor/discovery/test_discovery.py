import json
from pathlib import Path

import numpy as np
import pytest

from deniable import InputError, rappor
from deniable.bulk.candidate_map import hash_candidates
from deniable.files.rappor.params import read_params
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.planning.tuning import choose_tree_params
from deniable.rappor.simulation.populations import draw_counts, shape_shares
from tests.rappor.intervals import assert_calibrated

VECTORS = json.loads((Path(__file__).parents[2] / "vectors/tree.json").read_text())
SHORT = choose_tree_params((4, None), 10)


@pytest.fixture(autouse=True)
def narrow_beams(monkeypatch):
    monkeypatch.setattr("deniable.rappor.discovery.rounds._WIDTHS", (16, 128, 1024))


def draw(params, shares, clients, seed=0):
    hashed = hash_candidates(list(shares), params)
    return draw_counts(params, hashed, np.array([*shares.values()]), clients, np.random.default_rng(seed))[0]


@pytest.mark.parametrize("vectors", VECTORS["sets"], ids=lambda vectors: str(vectors["params"]["max_bytes"]))
def test_the_hash_matches_the_vectors(vectors):
    params = Params(**vectors["params"])
    assert params.fingerprint == vectors["fingerprint"]
    for case in vectors["cases"]:
        assert [make_locator(params)(case["value"], cohort)[0] for cohort in range(params.m)] == case["bits"]
        assert (hash_candidates([case["value"]], params).cells[0] % 256).tolist() == case["bits"]


def test_any_text_goes_through_the_real_encoder_and_is_shown_safely(cli, tmp_path):
    params, reports, counts = (tmp_path / name for name in ("params.csv", "reports.csv", "counts.csv"))
    plan = cli(
        "rappor", "plan", "--discover", "--epsilon", 6, "--clients", 120_000, "--max-bytes", 12, "-o", params
    )
    assert plan.out.startswith("120,000 clients reveal values held by")
    values = ["a", "ab", "", "café 日本", "\x1b[2J<b>", "elevenbytes日本語"]
    rappor.encode(values * 20_000, params, output=reports)
    cli("rappor", "sum", reports, "--params", params, "-o", counts)
    found = rappor.discover(params, counts)
    assert {row.value: row.cut for row in found.estimates} == dict.fromkeys(values[:-1], False) | {
        "elevenbytes…": True
    }
    assert [row.share for row in found.estimates] == pytest.approx(
        [1 / 6] * 6, abs=0.02
    )  # over 7 standard errors
    assert "\x1b" not in found.summary()
    assert "<b>" not in found.to_html()
    listed = rappor.decode(params, counts, candidates=[*values, "absent"], alpha=1e-9)
    assert {row.value for row in listed.estimates if row.detected} == set(values)
    assert set(found.tidy()) > set(listed.tidy())


def test_nearly_all_values_above_the_planned_share_are_found_and_none_is_false():
    pairs, are_found = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        names = [
            "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(5, 11))) for _ in range(2000)
        ]
        shares = dict(zip(names, shape_shares("zipf", 2000), strict=True))
        found = rappor.discover(SHORT, draw(SHORT, shares, 10**6, seed))
        values = {row.value for row in found.estimates}
        planned = found.smallest_detectable_share
        assert {name for name in names if shares[name] > 1.2 * planned} <= values <= set(names)
        are_found += [name in values for name in names if shares[name] > planned]
        pairs += [(row, shares[row.value]) for row in found.estimates]
    assert_calibrated(pairs)
    assert np.mean(are_found) >= 0.99


def test_values_with_a_common_beginning_are_not_mixed_up():
    shares = {f"app-v{a}.{b}": 0.04 for a in "123" for b in ("0", "1", "10", "11")}
    assert {row.value for row in rappor.discover(SHORT, draw(SHORT, shares, 10**6)).estimates} == set(shares)


def test_a_limit_of_64_bytes_works():
    params, value = (
        choose_tree_params((4, None), 64),
        "https://example.org/a/rather/long/path/to/a/page?with=a-query&x1",
    )
    assert [row.value for row in rappor.discover(params, draw(params, {value: 0.05}, 10**6)).estimates] == [
        value
    ]


@pytest.mark.parametrize(
    ("made_with", "clients"), [(SHORT, 3), (Params(256, 1, SHORT.m, SHORT.p, SHORT.q, 0, "sha256"), 10**9)]
)
def test_nothing_to_find_is_a_result(made_with, clients):
    shares = {str(rank): share for rank, share in enumerate(shape_shares("zipf", 300))}
    found = rappor.discover(SHORT, draw(made_with, shares, clients))
    assert (found.estimates, found.to_dict()["unlisted_share"]) == ((), 1)
    assert "Found no value" in found.summary()
    assert "Found no value" in found.to_html()


def test_the_planner_says_when_a_list_would_serve_better(tmp_path):
    result = rappor.plan(discover=True, epsilon=1, clients=30_000, output=tmp_path / "params.csv")
    assert "A candidate list would serve better" in result.summary().splitlines()[0]
    assert read_params(tmp_path / "params.csv").epsilon_one <= 1


def test_other_hashes_are_refused():
    with pytest.raises(InputError, match="cannot be read without candidates"):
        rappor.discover(Params(8, 1, 1, 0.25, 0.75, 0), np.ones((1, 9), int))
