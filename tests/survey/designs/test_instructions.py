import re
from collections import Counter
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deniable.mechanisms.channel import Channel
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.survey.designs.instructions import write_instructions

SPECS = [
    "two-coin",
    "forced:yes=1/6,no=1/6",
    "forced:yes=1/8,no=1/4",
    "warner:p=0.7",
    "crosswise:p=1/4",
    "unrelated:p=0.7,rate=1/12",
    "flip:p=0.05",
    "replace:rate=0.05",
    "coin:truth=1/2,yes=3/4",
]


def follow(steps, channel):
    """The table that comes of obeying the printed words, for every way the throws can fall."""
    count = re.search(r"(once|twice|\d+ times)\.", steps[0])[1]
    throws = {"once": 1, "twice": 2}.get(count) or int(count.split()[0])
    if "die" in steps[0] or "Write 1 for heads and 2 for tails" in steps[0]:
        outcomes = [
            "".join(faces) for faces in product("123456" if "die" in steps[0] else "12", repeat=throws)
        ]
    else:
        outcomes = ["-".join(faces) for faces in product(("heads", "tails"), repeat=throws)]
    rules = [re.fullmatch(r"If you got (.+?), ((?:answer|give|start).*)\.", s).groups() for s in steps[1:-1]]

    def applies(when, outcome):
        if span := re.fullmatch(r"a number from (\d+) to (\d+)", when):
            return int(span[1]) <= int(outcome) <= int(span[2])
        return outcome in re.split(", | or ", when)

    def obey(then, truth):
        if then == "answer truthfully":
            return truth
        if then == "give the opposite of your true answer":
            return {"yes": "no", "no": "yes"}[truth]
        return re.search(rf'"(\w+)"(, whatever| if the truth is "{truth}")', then)[1]

    actions = Counter()
    for outcome in outcomes:
        (then,) = [then for when, then in rules if applies(when, outcome)]
        actions[then] += 1
    del actions["start again"]
    return tuple(
        tuple(
            Fraction(sum(n for then, n in actions.items() if obey(then, truth) == report), actions.total())
            for report in channel.reports
        )
        for truth in channel.truths
    )


@pytest.mark.parametrize("device", [None, "coin", "die"])
@pytest.mark.parametrize("spec", SPECS)
def test_following_the_words_gives_exactly_the_designs_table(spec, device):
    channel = parse_channel(spec)
    assert follow(write_instructions(channel, device).steps, channel) == channel.table


@st.composite
def channels(draw):
    truths, reports = (
        ("a", "b", "c")[: draw(st.integers(2, 3))],
        ("a", "b", "c", "d")[: draw(st.integers(2, 4))],
    )
    parts = draw(st.integers(4, 60))
    cuts = st.lists(
        st.integers(1, parts - 1), min_size=len(reports) - 1, max_size=len(reports) - 1, unique=True
    )
    rows = [[0, *sorted(draw(cuts)), parts] for _ in truths]
    table = tuple(tuple(Fraction(row[i + 1] - row[i], parts) for i in range(len(reports))) for row in rows)
    return Channel("custom", truths, reports, table)


@settings(max_examples=60)
@given(channels(), st.sampled_from(["coin", "die"]))
def test_any_table_is_reproduced_by_the_words_and_by_the_structure(channel, device):
    instructions = write_instructions(channel, device)
    assert follow(instructions.steps, channel) == channel.table
    final = [rule.reports for rule in instructions.rules if rule.reports for _ in rule.outcomes]
    for index, row in enumerate(channel.table):
        said = Counter(reports[index] for reports in final)
        assert tuple(Fraction(said[report], len(final)) for report in channel.reports) == row


def test_the_check_notices_a_wrong_step():
    channel = parse_channel("forced:yes=1/8,no=1/4")
    steps = [step.replace('"no"', '"yes"') for step in write_instructions(channel).steps]
    assert follow(steps, channel) != channel.table


def test_the_classic_designs_get_their_classic_devices():
    coins = write_instructions(parse_channel("two-coin"))
    die = write_instructions(parse_channel("forced:yes=1/6,no=1/6"))
    assert (coins.device, coins.throws, die.device, die.throws) == ("coin", 2, "die", 1)
    assert [rule.text for rule in die.rules] == [
        "If you got 1, 2, 3 or 4, answer truthfully.",
        'If you got 5, answer "yes", whatever the truth is.',
        'If you got 6, answer "no", whatever the truth is.',
    ]


def test_categories_are_answered_truthfully_or_as_told():
    channel = parse_channel("k-ary:truth=2/3", ["red", "green", "blue"])
    instructions = write_instructions(channel)
    assert follow(instructions.steps, channel) == channel.table
    assert len(instructions.rules) == 4


@pytest.mark.parametrize(
    ("spec", "device", "cause"),
    [
        ("direct", None, "can prove"),
        ("forced:yes=1/4,no=0", None, "can prove"),
        ("flip:p=0.123457", None, "too fine"),
        ("two-coin", "cards", "a coin or a die"),
    ],
)
def test_refusals(spec, device, cause):
    with pytest.raises(InputError, match=cause):
        write_instructions(parse_channel(spec), device)
