"""How commands show results, remarks and progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from deniable.report.formats import visible

if TYPE_CHECKING:
    from deniable.report.result import Result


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
