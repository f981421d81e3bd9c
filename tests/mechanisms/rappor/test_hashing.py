import csv
import json
from pathlib import Path

import pytest

from deniable.bulk.candidate_map import hash_candidates
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params

VECTORS = json.loads((Path(__file__).parents[2] / "vectors" / "hashing.json").read_text())


def locate(mode, row):
    params = Params(row["k"], row["h"], 1, 0.25, 0.75, 0, mode)
    return list(make_locator(params)(row["value"], int(row["cohort"])))


@pytest.mark.parametrize(
    ("name", "mode", "arrange", "count"),
    [
        ("bloom_vectors.csv", "md5", list, 150),
        ("bloom_vectors_java.csv", "md5-java", lambda x: sorted(set(x)), 159),
    ],
)
def test_hashes_match_the_reference_clients(reference, name, mode, arrange, count):
    with (reference / "rappor" / name).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == count
    for row in rows:
        assert arrange(locate(mode, row)) == [int(bit) for bit in row["bits"].split()], row


@pytest.mark.parametrize("case", VECTORS["cases"])
def test_hashes_match_the_vectors(case):
    assert locate(case["hash"], case) == case["bits"]


@pytest.mark.parametrize(("mode", "k"), [("md5", 100), ("md5-java", 4096), ("sha256", 1000)])
def test_a_map_has_the_bits_that_clients_set(mode, k):
    params, names = Params(k, 3, 5, 0.25, 0.75, 0, mode), ["", "a", " a", "café"]
    locator = make_locator(params)
    expected = [[cohort * k + bit for cohort in range(5) for bit in locator(name, cohort)] for name in names]
    assert hash_candidates(names, params).cells.tolist() == expected


def test_md5_says_that_it_reaches_only_256_bits():
    with pytest.raises(InputError, match="only 256 bits"):
        make_locator(Params(257, 2, 1, 0.25, 0.75, 0))
