"""A randomizer under audit: what it claims, and how to run it."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd

from deniable import rappor, survey
from deniable.audit.samples import Outputs, read_output
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.encoder import SECRET_BYTES, Encoder
from deniable.mechanisms.rappor.hashing import make_locator
from deniable.mechanisms.rappor.params import Params

Randomizer = Callable[[Any], Any]
Draw = Callable[[object, int, int], Outputs]  # an input, how many clients, and how many reports from each

CAN_FORK = "fork" in multiprocessing.get_all_start_methods()
PAPER = Params(128, 2, 16, "0.5", "0.75", "0.5", "sha256")
# Its last bit is alone in a word, and its losses are small enough for few runs to measure.
LISTED = Params(65, 1, 1, "1/4", "3/4", "2/3", "index", [f"value {bit}" for bit in range(65)])


@dataclass(frozen=True)
class Subject:
    name: str
    claim: Params | Channel | float
    draw: Draw
    inputs: Sequence[object]
    can_repeat: bool = False
    can_fork: bool = CAN_FORK
    weight: float = 1.0  # of the runs


def call_each(make_client: Callable[[], Randomizer], value: object, clients: int, reports: int) -> Outputs:
    # Plain tuples, which the garbage collector stops tracking and a fork can send quickly.
    return [
        (cohort, text)
        for _ in range(clients)
        for client in [make_client()] * reports
        for cohort, text in [read_output(client(value))]
    ]


def choose_inputs(claim: Params | Channel | float) -> Sequence[object]:
    """Two that are as far apart as the mechanism allows."""
    if isinstance(claim, Channel):
        return claim.truths[0], claim.truths[-1]
    if not isinstance(claim, Params):
        raise InputError("name the two values to tell apart, with --input A --input B")
    if claim.is_yes_no:
        return False, True
    locate = make_locator(claim)
    if claim.values is not None:
        return claim.values[0], claim.values[-1]

    def count_differences(other: str) -> int:
        return sum(
            len({*locate("first", cohort)} ^ {*locate(other, cohort)}) for cohort in range(min(claim.m, 256))
        )

    return "first", max((f"second {number}" for number in range(50)), key=count_differences)


def run_in_forks(tasks: Sequence[Callable[[], Outputs]]) -> list[Outputs]:
    """Each task in a copy of this process, all made before any of them has drawn anything."""
    context, pipes, children = multiprocessing.get_context("fork"), [], []
    for task in tasks:
        receiving, sending = context.Pipe(duplex=False)
        children.append(context.Process(target=_send_result, args=(task, sending), daemon=True))
        children[-1].start()
        sending.close()
        pipes.append(receiving)
    try:
        return [pipe.recv() for pipe in pipes]
    except EOFError:
        raise InputError(
            "the randomizer failed in a forked process. To leave that check out, pass --no-fork."
        ) from None
    finally:
        for child in children:
            child.kill()
            child.join()


def _send_result(task: Callable[[], Outputs], pipe: Connection) -> None:
    pipe.send(task())


def list_own_subjects() -> list[Subject]:
    coins, subjects = parse_channel("two-coin"), []
    for name, draw in (
        ("one at a time", partial(call_each, lambda: coins.randomize)),
        ("bulk", _randomize_in_bulk),
    ):
        subjects.append(Subject(f"two-coin, {name}", coins, draw, choose_inputs(coins), weight=0.1))
    for name, params, weight in (("the paper's RAPPOR", PAPER, 1.0), ("Basic RAPPOR", LISTED, 0.05)):
        inputs, repeats = choose_inputs(params), params is LISTED
        single = partial(call_each, partial(_make_client, params))
        subjects += [
            Subject(f"{name}, one at a time", params, single, inputs, repeats, weight=weight),
            Subject(f"{name}, bulk", params, partial(_encode_in_bulk, params, False), inputs, weight=weight),
            Subject(
                f"{name}, bulk with ids",
                params,
                partial(_encode_in_bulk, params, True),
                inputs,
                True,
                weight=0.05,
            ),
        ]
    return subjects


def _make_client(params: Params) -> Randomizer:
    return Encoder(params, os.urandom(SECRET_BYTES)).encode


def _randomize_in_bulk(value: object, clients: int, _reports: int) -> Outputs:
    return [(0, answer) for answer in survey.randomize([value] * clients, design="two-coin").tidy().answer]


def _encode_in_bulk(params: Params, has_ids: bool, value: object, clients: int, reports: int) -> Outputs:
    table = pd.DataFrame({"value": pd.Series([value] * (clients * reports), dtype=object)})
    if has_ids:
        table["client"] = np.arange(clients).repeat(reports)
    return rappor.encode(table, params).reports
