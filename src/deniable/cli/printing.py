"""How commands pass on their arguments, and show results, remarks and progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from deniable.report.formats import visible

if TYPE_CHECKING:
    from deniable.report.result import Result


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
    """A spinner on a terminal, and nothing elsewhere. Call what it yields with each batch's size."""
    if not sys.stderr.isatty():
        yield lambda _done: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description} {task.fields[shown]}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(activity, total=None, shown="")
        yield lambda done: display.update(
            task, advance=done, shown=f"{display.tasks[0].completed + done:,.0f}"
        )
