"""Options that the collection commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from deniable.cli.options import text_option

if TYPE_CHECKING:
    from deniable.collector.admin import Admin

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False, help="The collection.")]
Url = Annotated[
    str | None, text_option("--url", "URL", "The collector. By default DENIABLE_URL, or this machine's.")
]
Period = Annotated[
    str | None, text_option("--period", "P", "Such as 2026-12-31 or 2026-W53. By default the latest.")
]
Question = Annotated[str | None, text_option("--question", "Q", "The question, if there are several.")]


def connect(url: str | None) -> "Admin":
    from deniable.collector.admin import Admin

    return Admin(url)
