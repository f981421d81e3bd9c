"""Every output bit is noised, on its own, by each of the three encoders. Nothing outside the domain leaks."""

import math
import os

import numpy as np
import pandas as pd
import pytest

from deniable import rappor
from deniable.bulk import coins as bulk_coins
from deniable.bulk.bits import pack_characters, unpack_words
from deniable.mechanisms.rappor.encoder import Encoder
from deniable.mechanisms.rappor.params import Params
from tests.statistical import assert_rate

WIDTHS = [1, 7, 8, 9, 31, 32, 33, 64, 65, 4096]
RUNS = 1500


def single(params, value, runs=RUNS):
    texts = [Encoder(params, os.urandom(32)).encode(value).bits for _ in range(runs)]
    assert {len(text) for text in texts} == {params.k}
    return (np.frombuffer("".join(texts).encode(), np.uint8).reshape(runs, -1) - 48)[:, ::-1]


def bulk_once(params, value, runs=RUNS):
    return unpack(rappor.encode([value] * runs, params).reports)


def bulk_with_secrets(params, value, runs=RUNS):
    table = pd.DataFrame({"client": range(runs), "value": pd.Series([value] * runs, dtype=object)})
    return unpack(rappor.encode(table, params).reports)


def unpack(reports):
    every_bit = unpack_words(reports.words, 64 * reports.words.shape[1])
    assert not every_bit[:, reports.k :].any(), "padding must be constant"
    return every_bit[:, : reports.k]


ENCODERS = [single, bulk_once, bulk_with_secrets]


def basic(k):
    return Params(k, 1, 1, "1/5", "7/10", "1/4", "index", [str(bit) for bit in range(k)])


def check_noise(bits, rates):
    """Each position has its rate, and is independent of its neighbours within and across bytes and words."""
    rates = np.broadcast_to(np.asarray(rates, float), bits.shape[1])
    assert_rate(bits.sum(axis=0), len(bits), rates)
    for gap in (1, 8, 32, 64):
        if gap < bits.shape[1]:
            assert_rate((bits[:, gap:] & bits[:, :-gap]).sum(axis=0), len(bits), rates[gap:] * rates[:-gap])
    assert_rate((bits[::2] & bits[1::2]).sum(axis=0), len(bits) // 2, rates**2)


@pytest.mark.parametrize("k", WIDTHS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_each_bit_is_noised_at_its_rate(encoder, k):
    params, runs = basic(k), RUNS if k < 4096 else 300
    check_noise(encoder(params, None, runs), params.p_star)
    check_noise(encoder(params, str(k - 1), runs), [params.p_star] * (k - 1) + [params.q_star])


@pytest.mark.parametrize("k", WIDTHS)
def test_each_set_bit_is_noised_too(monkeypatch, k):
    params, runs = basic(k), RUNS if k < 4096 else 300
    for module in ("mechanisms.rappor.encoder", "bulk.encoder"):
        monkeypatch.setattr(
            f"deniable.{module}.make_locator", lambda _params: lambda _value, _cohort: range(k)
        )
    for encoder in ENCODERS:
        check_noise(encoder(params, "0", runs), params.q_star)


def skip_last_coin(bits):
    bits[:, -1] = 0


def reuse_a_coin(bits):
    bits[:, 8] = bits[:, 7]


def reuse_a_word(bits):
    bits[:, 64] = bits[:, 0]


def reuse_a_report(bits):
    bits[1::2] = bits[::2]


@pytest.mark.parametrize("fault", [skip_last_coin, reuse_a_coin, reuse_a_word, reuse_a_report])
def test_a_sampler_that_skips_or_reuses_a_coin_fails(fault):
    params = basic(65)
    bits = bulk_once(params, None)
    fault(bits)
    with pytest.raises(AssertionError):
        check_noise(bits, params.p_star)


@pytest.mark.parametrize(("p", "q"), [("1/3", "1/1000"), ("1/4096", "4095/4096"), ("0", "1/3"), ("2/3", "1")])
def test_bulk_coins_keep_the_digits_past_the_dense_ones(p, q):
    params = Params(64, 1, 1, p, q, 0)
    truth = pack_characters(np.tile(np.frombuffer(b"1" * 32 + b"0" * 32, np.uint8), (400_000, 1)))
    words = bulk_coins.randomize_words(truth, params.p, params.q)
    ones = [
        np.bitwise_count(words & np.uint64(2**32 - 1)).sum(),
        np.bitwise_count(words >> np.uint64(32)).sum(),
    ]
    assert_rate(ones, 32 * 400_000, [params.p, params.q])


@pytest.mark.parametrize("value", [None, math.nan, 68, b"bytes", "x" * 100_000, "\ud800", ["list"]], ids=type)
@pytest.mark.parametrize("params", [basic(9), Params(16, 2, 1, "1/5", "7/10", "1/4", "sha256")], ids=str)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_value_outside_the_domain_is_an_ordinary_report_of_no_value(encoder, params, value):
    check_noise(encoder(params, value, 400), params.p_star)


def test_an_unlisted_string_is_no_value_and_a_listed_one_is_not():
    params = basic(9)
    check_noise(single(params, "unlisted"), params.p_star)
    with pytest.raises(AssertionError):
        check_noise(single(params, "3"), params.p_star)


def test_one_report_of_the_papers_example_has_about_144_and_a_half_bits_set():
    params = Params(256, 4, 1, 0.5, 0.75, 0.5)
    assert Encoder(params, bytes(32)).bloom_bits("68").bit_count() == 4
    assert 4 * params.q_star + 252 * params.p_star == 144.5
    assert_rate(single(params, "68").sum(), 256 * RUNS, 144.5 / 256)


def test_a_clients_reports_average_to_its_permanent_bits_and_no_further():
    params = Params(64, 2, 4, 0.5, 0.75, 0.5, "sha256")
    encoder = Encoder(params, os.urandom(32))
    permanent = np.array([encoder.permanent_bits("a") >> bit & 1 for bit in reversed(range(64))])
    ones = sum(np.array(list(encoder.encode("a").bits), int) for _ in range(RUNS))
    assert_rate(ones, RUNS, np.where(permanent, 0.75, 0.5))
