from deniable.cli.collection.shared import Url, connect
from deniable.cli.options import DefinitionFile, Json
from deniable.cli.printing import show


def command(definition: DefinitionFile, url: Url = None, as_json: Json = False) -> None:
    """Start a collection from its definition, or publish a revision of it.

    \b
    Example:
      deniable collection create homepages.toml
    """
    show(connect(url).create(definition), as_json, None)
