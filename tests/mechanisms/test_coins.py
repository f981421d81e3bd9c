"""Noise comes from the operating system, and each coin has exactly its stated probability."""

import itertools
import multiprocessing
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from deniable.bulk import coins as bulk_coins
from deniable.mechanisms import coins
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.rappor.encoder import Encoder
from deniable.mechanisms.rappor.params import Params
from tests.statistical import assert_rate

PAPER = Params(256, 2, 16, "1/2", "3/4", "1/2", "sha256")


class ScriptEnded(Exception):
    pass


def enumerate_outcomes(monkeypatch, draw):
    """The outcome for each value of the first byte. A byte that is rejected has none."""
    outcomes = Counter()
    for byte in range(256):
        script = [bytes([byte])]

        def scripted(count, script=script):
            if count and not script:
                raise ScriptEnded
            return script.pop() if count else b""

        monkeypatch.setattr(coins, "random_bytes", scripted)
        try:
            outcomes[draw()] += 1
        except ScriptEnded:
            continue
    return {outcome: Fraction(count, outcomes.total()) for outcome, count in outcomes.items()}


@pytest.mark.parametrize("bound", [1, 2, 3, 6, 7, 12, 100, 255, 256])
def test_uniform_integers_are_exactly_even(monkeypatch, bound):
    outcomes = enumerate_outcomes(monkeypatch, lambda: coins.uniform_below(bound))
    assert outcomes == dict.fromkeys(range(bound), Fraction(1, bound))


def test_enumeration_catches_a_modulo_bias(monkeypatch):
    outcomes = enumerate_outcomes(monkeypatch, lambda: coins.random_bytes(1)[0] % 6)
    assert outcomes != dict.fromkeys(range(6), Fraction(1, 6))


@pytest.mark.parametrize("chances", ["1/4 3/4", "1/6 2/3 1/6", "0 1", "1 0", "7/10 0 3/10", "1/255 254/255"])
def test_choices_have_exactly_their_chances(monkeypatch, chances):
    chances = [Fraction(chance) for chance in chances.split()]
    outcomes = enumerate_outcomes(monkeypatch, lambda: coins.choose(chances))
    assert outcomes == {index: chance for index, chance in enumerate(chances) if chance}


@pytest.mark.parametrize(
    "chance", ["0", "1", "1/2", "1/4", "3/4", "5/8", "1/3", "3/10", "1/1000", "999/1000"]
)
def test_biased_bits_compare_every_digit(chance):
    """Bit i gets the i-th of all strings of 12 digits; what is undecided after them is bracketed."""
    chance, digits = Fraction(chance), 12
    width = 2**digits
    planes = [sum((i >> digit & 1) << i for i in range(width)) for digit in reversed(range(digits))]
    for tail, expected in ((0, -(-chance * width // 1)), ((1 << width) - 1, chance * width // 1)):
        stream = itertools.chain(planes, itertools.repeat(tail))
        ones = coins.biased_bits(chance, width, lambda _width, stream=stream: next(stream))
        assert ones == (1 << expected) - 1


def count_ones(sampler, chance):
    return sum(sampler(chance, 4096).bit_count() for _ in range(2000)), 4096 * 2000


@pytest.mark.parametrize("chance", [Fraction(3, 10), Fraction(1, 3), Fraction(1, 1000)])
def test_real_coins_have_their_rate(chance):
    assert_rate(*count_ones(coins.biased_bits, chance), chance)


def test_rate_test_catches_a_chance_rounded_to_128ths():
    def rounded(chance, width):
        return coins.biased_bits(Fraction(round(chance * 128), 128), width)

    with pytest.raises(AssertionError):
        assert_rate(*count_ones(rounded, Fraction(3, 10)), 0.3)


@pytest.mark.parametrize(
    "randomize",
    [
        lambda: parse_channel("two-coin").randomize("yes"),
        lambda: Encoder(PAPER, bytes(32)).encode("a"),
        lambda: bulk_coins.randomize_words(np.zeros(4, np.uint64), Fraction(1, 4), Fraction(3, 4)),
    ],
)
def test_no_report_is_made_if_the_source_fails(monkeypatch, randomize):
    def broken(_count):
        raise OSError("no entropy")

    monkeypatch.setattr("os.urandom", broken)
    with pytest.raises(OSError, match="no entropy"):
        randomize()


def draw_everywhere():
    random.seed(1)
    np.random.seed(1)
    words = bulk_coins.randomize_words(np.zeros(4, np.uint64), Fraction(1, 2), Fraction(1, 2))
    return (
        coins.random_bits(256),
        coins.random_bytes(16),
        Encoder(PAPER, bytes(32)).encode("a"),
        words.tobytes(),
    )


def assert_forks_differ(draw):
    """Draws of 128 bits or more collide by chance less than once in 10²⁰ runs."""
    context = multiprocessing.get_context("fork")
    draws, results = [draw()], context.SimpleQueue()
    children = [context.Process(target=lambda: results.put(draw())) for _ in range(3)]
    for child in children:
        child.start()
    draws += [draw(), *(results.get() for _ in children)]
    for child in children:
        child.join()
    for column in zip(*draws, strict=True):
        assert len(set(column)) == len(draws)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_share_no_noise_and_seeds_change_nothing():
    assert_forks_differ(draw_everywhere)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_test_catches_a_generator_that_is_copied():
    generator = np.random.default_rng()
    with pytest.raises(AssertionError):
        assert_forks_differ(lambda: [generator.bytes(32)])
