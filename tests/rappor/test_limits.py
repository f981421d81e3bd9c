"""Each limit of docs/reference/limits.md admits its own figure, and refuses one more."""

import pytest

from deniable import InputError, rappor
from deniable.bulk.candidate_map import require_room
from deniable.files.rappor.maps import parse_candidates, read_candidates
from deniable.mechanisms.rappor.params import Params

SMALL = Params(4, 1, 1, 0.25, 0.75, 0.5)


def check_edge(attempt, limit):
    attempt(limit)
    with pytest.raises(InputError):
        attempt(limit + 1)


def test_parameters():
    check_edge(lambda k: Params(k, 1, 1, 0.25, 0.75, 0.5), 4096)
    check_edge(lambda m: Params(8, 1, m, 0.25, 0.75, 0.5), 65_536)
    check_edge(lambda m: Params(4096, 1, m, 0.25, 0.75, 0.5), 2048)
    check_edge(lambda window: rappor.plan(params=SMALL, candidates=2, clients=10, window=window), 10_000)


def test_a_value():
    assert rappor.encode(["é" * 2**15, "é" * 2**15 + "x"], SMALL).outside_domain == 1
    check_edge(lambda size: rappor.map_candidates(["x" * size], SMALL), 2**16)


def test_candidates():
    check_edge(lambda count: parse_candidates("file", ["a"] * count), 2_000_000)
    check_edge(lambda count: require_room(count, SMALL), 2_000_000)
    check_edge(lambda count: require_room(count, Params(128, 2, 64, 0.25, 0.75, 0.5)), 2**20)


@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
def test_lines(tmp_path, end):
    def save(text):
        (tmp_path / "file").write_bytes((text + end).encode())
        return tmp_path / "file"

    check_edge(
        lambda size: rappor.sum_reports(save("a,0,,,0001\n" + ",0,,,0001".rjust(size, "x")), SMALL), 2**22
    )
    check_edge(lambda size: read_candidates(save("x" * size)), 2**20)


def test_a_joint_table(monkeypatch):
    def fit(count):
        names = [*map(str, range(count))]
        table = {"a": names * 2, "b": ["yes", "no"] * count}
        rappor.joint(table, "a", "b", design1="k-ary:truth=0.9", candidates1=names, design2="two-coin", top=5)

    monkeypatch.setattr("deniable.rappor.joints.tables.MAX_JOINT_CELLS", 10)
    check_edge(fit, 5)
    monkeypatch.setattr("deniable.rappor.joints.tables.MAX_LIKELIHOODS", 8 * (4 + 2))
    check_edge(fit, 4)
