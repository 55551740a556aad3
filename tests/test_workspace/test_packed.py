"""Packed changes read, save and hide as a list of them does."""

import json
from dataclasses import replace

import pytest

from catalog_sync.model.change import Change
from catalog_sync.model.codec import json_line, json_pieces, to_json
from catalog_sync.model.problem import Edit
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.secrets import Secrets
from catalog_sync.workspace.packed import PackedChanges
from catalog_sync.workspace.spill import Spill

VALUES = ["plain", 'two\r\nlines, "quoted": {}', "café \u2028 😀", "half \ud83d", {"a": [1, 2.5, None, {}]}, 10**30]


def _report(changes):
    return Report("id", "run", local=False, tables=[TableResult("a.yml", "named", changes=changes)])


def _change(new):
    return Change("urn:li:tag:a", "description", "replace", "id", "old", new, True, edit=Edit("ana"))


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_packing_changes_neither_the_values_nor_the_saved_text(value):
    changes = [_change("first"), _change(value)]
    packed = PackedChanges(changes, Spill())
    assert (list(packed), len(packed), packed[1]) == (changes, 2, changes[1])
    saved = "".join(json_pieces(_report(packed)))
    assert saved == "".join(json_pieces(_report(changes)))
    assert json.loads(saved) == json.loads(to_json(_report(packed)))
    assert json_line(value) == to_json(value, indent=None)


def test_a_secret_in_a_packed_change_is_hidden():
    change = _change("Use token-0123456789.")
    hidden = Secrets({"A_TOKEN": "token-0123456789"}).hidden(_report(PackedChanges([change], Spill())))
    assert hidden.tables[0].changes == [replace(change, new="Use ***.")]
