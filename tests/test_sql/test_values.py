"""A stored struct's fields are made only when they are used, which nothing else may notice."""

from catalog_sync.cache.store import pack, unpack
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.value import Origin, shape

EVENTS = TableName("p", "s", "events")


def test_an_analysis_that_copies_a_stored_struct_comes_back_whole_from_the_cache():
    columns = shape(["id", "payload", "payload.Device", "payload.Device.os"])
    analysis = read_script(["SELECT * FROM events"], "bigquery", EVENTS).analyse(lambda name: columns)

    kept = unpack(pack(analysis), Analysis)

    assert kept == analysis
    row = kept.outputs[None].row
    assert [name for name, _ in row.walk()] == ["id", "payload", "payload.Device", "payload.Device.os"]
    assert row.at("payload.device.os").copied == {Origin(EVENTS, "payload.device.os")}
