"""How a message names an argument: as Python spells it, or as a flag while a command runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_FLAGS: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


def argument(name: str, value: object = None, typed: str | None = None) -> str:
    """`anchor_rate` or --anchor-rate, and with a value method='paper' or --method paper.

    `typed` is the value as it is typed in a terminal, where that differs: 380/1000 for (380, 1000).
    """
    flags = _FLAGS.get()
    if flags is None:
        return f"`{name}`" if value is None else f"{name}={value!r}"
    flag = flags.get(name, "--" + name.replace("_", "-"))
    if value is False:
        return flags.get(f"not {name}", flag)
    return flag if value is None or value is True else f"{flag} {typed or value}"


@contextmanager
def spelling_flags(flags: Mapping[str, str] | None) -> Iterator[None]:
    """Name arguments by these flags, or with None as in Python."""
    before = _FLAGS.set(flags)
    try:
        yield
    finally:
        _FLAGS.reset(before)
