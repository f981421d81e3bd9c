"""Surveys that are still being written: each is the fields of the dashboard's form, as JSON."""

import json
import re
import secrets
from collections.abc import Mapping

from sqlalchemy import delete, select

from deniable.collector.errors import NotFound
from deniable.collector.storage.database import Database
from deniable.collector.storage.schema import drafts


def draw_key() -> str:
    return secrets.token_hex(8)


def save_draft(database: Database, key: str, form: Mapping[str, str]) -> None:
    fields = json.dumps(form)
    insert = database.insert(drafts).values(id=_check(key), fields=fields)
    with database.writing() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"fields": fields}))


def read_draft(database: Database, key: str) -> dict[str, str]:
    with database.reading() as connection:
        fields: str | None = connection.scalar(select(drafts.c.fields).filter_by(id=_check(key)))
    if fields is None:
        raise NotFound("this draft is gone: it has been launched, or discarded")
    return dict(json.loads(fields))


def list_drafts(database: Database) -> dict[str, dict[str, str]]:
    with database.reading() as connection:
        return {
            row.id: json.loads(row.fields) for row in connection.execute(select(drafts).order_by(drafts.c.id))
        }


def delete_draft(database: Database, key: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(drafts).filter_by(id=_check(key)))


def _check(key: str) -> str:
    if not re.fullmatch("[0-9a-f]{16}", key):
        raise NotFound("there is no such draft")
    return key
