import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from deniable.bulk import permanent as bulk_permanent
from deniable.bulk.bits import Reports, pack_characters
from deniable.mechanisms.rappor.params import Params
from deniable.mechanisms.rappor.permanent import derive_cohort, derive_permanent_bits
from tests.statistical import assert_rate

VECTORS = json.loads((Path(__file__).parents[2] / "vectors" / "permanent.json").read_text())


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: f"k={case['k']}")
def test_the_permanent_step_matches_the_vectors(case):
    key, k = (bytes.fromhex(case["secret"]), case["fingerprint"], case["question"]), case["k"]
    assert derive_cohort(*key, case["m"]) == case["cohort"]
    bits = derive_permanent_bits(*key, int(case["bloom"], 2), k, Fraction(case["f"]))
    assert format(bits, f"0{k}b") == case["permanent"]


@pytest.mark.parametrize("k", [1, 7, 64, 65, 128, 300, 4096])
@pytest.mark.parametrize("f", ["0", "1/2", "3/10", "1/3"])
def test_the_bulk_step_gives_the_same_bits(k, f):
    rng = np.random.default_rng(k)
    secrets = [rng.bytes(32) for _ in range(20)]
    characters = rng.integers(48, 50, (20, k), np.uint8)
    signers = bulk_permanent.make_signers(np.frombuffer(b"".join(secrets), np.uint8).reshape(20, 32))
    params = Params(k, 1, 13, 0.25, 0.75, f)
    cohorts = bulk_permanent.derive_cohorts(params, signers)
    words = bulk_permanent.derive_permanent_words(params, signers, pack_characters(characters))
    for secret, bloom, cohort, bits in zip(
        secrets, characters, cohorts, Reports(cohorts, words, k).to_characters(), strict=True
    ):
        assert cohort == derive_cohort(secret, params.fingerprint, "", 13)
        expected = derive_permanent_bits(
            secret, params.fingerprint, "", int(bloom.tobytes(), 2), k, Fraction(f)
        )
        assert int(bits.tobytes(), 2) == expected


@pytest.mark.parametrize(
    "other", [("print", "b", 0), ("other", "a", 0), ("print", "a", 1), ("prin", "ta", 0)]
)
def test_other_questions_collections_and_values_get_independent_noise(other):
    flips, others = (
        derive_permanent_bits(bytes(32), *key, 4096, Fraction(1, 2)) ^ key[2]
        for key in (("print", "a", 0), other)
    )
    assert_rate([flips.bit_count(), (flips & others).bit_count()], 4096, [1 / 4, 1 / 16])
