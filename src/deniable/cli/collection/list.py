from deniable.cli.collection.shared import Url, connect
from deniable.cli.options import Json
from deniable.cli.printing import show


def command(url: Url = None, as_json: Json = False) -> None:
    """List the collections, with their reports and refusals.

    \b
    Example:
      deniable collection list
    """
    from deniable.report import formats
    from deniable.report.table import Column, Table
    from deniable.report.untyped import Result

    admin = connect(url)
    data = admin.list()
    columns = [
        Column("name", "name"),
        Column("period", "period"),
        Column("closed", "closed", formats.yes_no),
        Column("reports", "reports", formats.whole),
        Column("latest", "periods", lambda periods: max(periods, default="")),
        Column(
            "refused", "refusals", lambda counts: ", ".join(f"{n:,} {reason}" for reason, n in counts.items())
        ),
    ]
    title = f"{formats.count_of(len(data['collections']), 'collection')} at {admin.url}"
    show(
        Result(title=title, sentence="", data=data, tables=[Table(columns, data["collections"])]),
        as_json,
        None,
    )
