"""How commands pass on their arguments, and show results, remarks and progress."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from deniable.report.formats import visible

if TYPE_CHECKING:
    from deniable.report.result import Result

QUIET_SECONDS = 1.0


def forward(context: typer.Context, **changes: object) -> dict[str, Any]:
    """A command's arguments for its function, which has the same names. No report may replace an input."""
    from deniable.files.output import refuse_overwrite

    given: dict[str, Any] = {
        name: list(x) or None if isinstance(x, tuple) else x for name, x in context.params.items()
    }
    given.pop("as_json", None)
    html = given.pop("html", None)
    texts = [x for value in given.values() for x in (value if isinstance(value, list) else [value])]
    refuse_overwrite(html, *(text for text in texts if isinstance(text, str)))
    return given | changes


def show(result: "Result", as_json: bool, html: Path | None) -> None:
    if html is not None:
        from deniable.files.output import write_text

        write_text(html, result.to_html())
    print(result.to_json() if as_json else result.summary())


def remark(text: str) -> None:
    """Say something beside the data on standard output."""
    print(visible(text), file=sys.stderr)


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int], None]]:
    """On a terminal, a line once the work has taken a while. Call what it yields with each batch's size."""
    done = 0
    finished = threading.Event()

    def advance(size: int) -> None:
        nonlocal done
        done += size

    def keep_showing() -> None:
        start, line = time.monotonic(), ""
        while not finished.wait(0.25 if line else QUIET_SECONDS):
            count = f" {done:,}" if done else ""
            line = f"{activity}{count} ({time.monotonic() - start:.0f} s)"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print("\r" + " " * len(line), end="\r", file=sys.stderr, flush=True)

    display = threading.Thread(target=keep_showing)
    if sys.stderr.isatty():
        display.start()
    try:
        yield advance
    finally:
        finished.set()
        if display.is_alive():
            display.join()
