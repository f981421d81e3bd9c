from deniable.cli.collection.shared import Url, connect
from deniable.cli.options import Json
from deniable.cli.printing import show


def command(url: Url = None, as_json: Json = False) -> None:
    """List the collections, with their reports and refusals.

    \b
    Example:
      deniable collection list
    """
    show(connect(url).list(), as_json, None)
