"""A document that is given from memory never costs an edit, and never confirms a write."""

from contextlib import closing

import pytest

from catalog_sync.catalog.converge import converge
from catalog_sync.catalog.reads import Reads
from catalog_sync.datahub.connection import Connection
from catalog_sync.datahub.gms import Gms
from catalog_sync.model.change import Change, Conflict, Plan, Write
from project import urn
from standins.gms import TOKEN

TABLE, OTHER = urn("shop.orders"), urn("shop.users")
TEXT = "editableDatasetProperties"
BOTH = ["status", TEXT]


@pytest.fixture
def reads(gms):
    for table in (TABLE, OTHER):
        gms.put(table, "status", {"removed": False})
    with closing(Connection({"server": gms.url, "token": TOKEN})) as connection:
        reads = Reads(Gms(connection), lambda: True)
        reads.read([TABLE], BOTH)
        yield reads


def describe(table):
    change = Change(table, "description", "add", None, None, "Ours")
    return Write(table, TEXT, None, {"description": "Ours"}, (change,))


def describe_if_empty(stored):
    return Plan(() if TEXT in stored else (describe(TABLE),))


def test_a_document_is_read_once(gms, reads):
    assert reads.read([TABLE], ["status"])[TABLE]["status"].value == {"removed": False}
    assert len(gms.requests) == 1


def test_an_edit_since_the_first_read_survives(gms, reads):
    gms.put(TABLE, TEXT, {"description": "Theirs"})
    (result,) = converge(reads, BOTH, {TABLE: describe_if_empty})
    assert gms.get(TABLE, TEXT)["description"] == "Theirs" and not (result.changes or result.failure)


def test_a_write_that_is_dropped_is_not_confirmed(gms, reads):
    gms.dropped.add(TABLE)
    (result,) = converge(reads, BOTH, {TABLE: describe_if_empty})
    assert result.failure.rule == "catalog-not-stored" and not result.changes


@pytest.mark.parametrize("is_read_again", [False, True])
def test_no_write_rests_on_another_document_that_was_outdated(gms, reads, is_read_again):
    gms.put(TABLE, "status", {"removed": True})
    reads.read([TABLE], BOTH)
    if is_read_again:  # as when the table was read ahead, and is then read as another one's input
        reads.write([describe(OTHER)])
        reads.read([TABLE], ["status"])
    with pytest.raises(Conflict):
        reads.write([describe(TABLE)])
    assert not gms.get(TABLE, TEXT)


def test_half_an_emoji_in_a_reply_is_read(gms, reads):
    gms.put(OTHER, TEXT, {"description": "Cut off: \ud83d"})
    stored = reads.read([OTHER], BOTH)[OTHER]
    assert stored[TEXT].value["description"] == "Cut off: \ud83d"
    assert stored[TEXT].version == stored["status"].version == "1"
