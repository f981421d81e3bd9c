"""The ceilings on epsilon, and the limit on how many distinct values a question may report."""

from __future__ import annotations

from typing import NamedTuple

from ..mechanisms.collection.definition import Definition, RapporQuestion
from ..mechanisms.epsilon import format_epsilon, total_up
from .errors import BudgetError
from .secret import derive_tag
from .state import Membership, State


class Ceilings(NamedTuple):
    one_report: float
    lifetime: float


def reserved_epsilon(state: State) -> float:
    return total_up(membership["epsilon_lifetime"] for membership in state["memberships"].values())


def join_collection(state: State, definition: Definition, ceilings: Ceilings) -> Membership:
    """Reserve all that the collection can ever cost, or refuse it whole.

    The ceilings are checked on every call, so lowering one also stops a collection that was joined before.
    """
    if definition.epsilon_one > ceilings.one_report:
        raise BudgetError(
            f"one report to {definition.name} costs ε = {format_epsilon(definition.epsilon_one)}, "
            f"above max_epsilon = {ceilings.one_report}"
        )
    fresh = Membership(
        name=definition.name,
        period=definition.period,
        epsilon_one=definition.epsilon_one,
        epsilon_lifetime=definition.epsilon_lifetime,
        reported=[],
        slots={},
        draft=None,
    )
    memberships = {definition.fingerprint: fresh, **state["memberships"]}
    total = total_up(membership["epsilon_lifetime"] for membership in memberships.values())
    if total > ceilings.lifetime:
        raise BudgetError(
            f"with {definition.name} this install would reserve ε = {format_epsilon(total)}, "
            f"above max_lifetime_epsilon = {ceilings.lifetime}"
        )
    return state["memberships"].setdefault(definition.fingerprint, fresh)


def claim_slot(
    slots: dict[str, list[str]], secret: bytes, fingerprint: str, question: RapporQuestion, bloom: int
) -> bool:
    """Whether these Bloom bits may be reported. New ones take one of the question's `max_values` slots.

    Values with the same bits share their permanent noise, and so their slot. A free slot holds a tag as
    well, so that without the secret the record does not even show how many are taken.
    """
    params = question.params
    has_room_for_all = (params.is_basic or params.is_yes_no) and params.k <= question.max_values
    if question.once or has_room_for_all:
        return True
    free = [
        derive_tag(secret, "free", fingerprint, question.name, index.to_bytes(4, "big"))
        for index in range(question.max_values)
    ]
    tags = slots.setdefault(question.name, free.copy())
    tag = derive_tag(
        secret, "used", fingerprint, question.name, bloom.to_bytes((params.k + 7) // 8, "little")
    )
    if not bloom or tag in tags:
        return True
    for index, free_tag in enumerate(free):
        if tags[index] == free_tag:
            tags[index] = tag
            return True
    return False
