"""The ceilings on epsilon."""

from __future__ import annotations

from typing import NamedTuple

from ..mechanisms.collection.definition import Definition
from ..mechanisms.epsilon import format_epsilon, total_up
from .errors import BudgetError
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
