import json

from deniable.cli.collection.shared import Url, connect
from deniable.cli.options import DefinitionFile, Json
from deniable.mechanisms.epsilon import format_epsilon
from deniable.report.formats import visible


def command(definition: DefinitionFile, url: Url = None, as_json: Json = False) -> None:
    """Start a collection from its definition, which can never change.

    \b
    Example:
      deniable collection create homepages.toml
    """
    made = connect(url).create(definition)
    one, lifetime = (format_epsilon(made["privacy"][key]) for key in ("epsilon_one", "epsilon_lifetime"))
    state = "is created" if made["created"] else "was there already"
    print(
        json.dumps(made)
        if as_json
        else visible(f"{made['name']} {state}. ε is {one} a report, and {lifetime} in all.")
    )
