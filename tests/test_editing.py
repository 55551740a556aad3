"""Editing a sidecar changes only the lines that it must."""

from difflib import ndiff

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from catalog_sync.model.problem import SyncError
from catalog_sync.yamlio.editor import Extend, edit_yaml

SIDECAR = """\
# A comment, café
version: 1

table:
    name: 'orders'   # why
    description: |-  # kept
        One row
        per order.

    tags: [a]
    owners:
    - a  # first
columns:
  - name: id
    description: ""

  - {name: note, description: Short}
  - name: email
    description: "Quoted" # c
  - name: city
    description: >
      Folded
      text.
# The end
"""


def difference(patch, text=SIDECAR):
    edited = edit_yaml("x.yml", text.encode(), patch).decode()
    return [line for line in ndiff(text.splitlines(), edited.splitlines()) if line[0] in "+-"]


def column(index, **keys):
    return {"columns": Extend(patched={index: keys})}


@pytest.mark.parametrize(
    ("patch", "lines"),
    [
        ({"columns": Extend([{"name": "new", "description": "no"}])}, ["+   - name: new", '+     description: "no"']),
        ({"table": {"domain": "sales"}}, ["+     domain: sales"]),
        ({"table": {"description": "One row\nper sale."}}, ["-         per order.", "+         per sale."]),
        ({"table": {"name": "it's"}}, ["-     name: 'orders'   # why", "+     name: 'it''s'   # why"]),
        ({"table": {"tags": Extend(["b, c"])}}, ["-     tags: [a]", '+     tags: [a, "b, c"]']),
        ({"table": {"owners": Extend(["group:b"])}}, ["+     - group:b"]),
        (column(0, tags=Extend(["pii"])), ["+     tags: [pii]"]),
        (
            column(1, type="INT"),
            ["-   - {name: note, description: Short}", "+   - {name: note, description: Short, type: INT}"],
        ),
        (column(2, description="Quotes"), ['-     description: "Quoted" # c', '+     description: "Quotes" # c']),
        (
            column(2, description="a\nb"),
            ['-     description: "Quoted" # c', "+     description: | # c", "+       a", "+       b"],
        ),
        (column(3, description="New"), ["-       Folded", "-       text.", "+       New"]),
    ],
)
def test_only_the_necessary_lines_change(patch, lines):
    assert sorted(difference(patch)) == sorted(lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_line_ends_and_a_missing_last_newline_stay(encoding):
    text = "version: 1\r\ntable:\r\n  name: 😀é"
    edited = edit_yaml("x.yml", text.encode(encoding), {"table": {"description": "a\nb"}})
    assert edited == f"{text}\r\n  description: |\r\n    a\r\n    b".encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-32-be", "utf-32-le"])
def test_the_byte_order_stays(encoding):
    assert edit_yaml("x.yml", "\ufeffa: é\n".encode(encoding), {"b": "c"}) == "\ufeffa: é\nb: c\n".encode(encoding)


def test_an_alias_is_overridden_in_place_and_a_shared_anchor_is_refused():
    text = "x-id: &id {name: id, tags: [a]}\ncolumns:\n  - *id\n"
    text += "  - name: a\n    description: &t Same\n  - {name: b, description: *t}\n"
    assert difference(column(0, tags=Extend(["b"])), text) == ["-   - *id", "+   - {<<: *id, tags: [a, b]}"]
    assert "+   - {name: b, description: Own}" in difference(column(2, description="Own"), text)
    with pytest.raises(SyncError, match="alias"):
        difference(column(1, description="Own"), text)


def test_a_block_does_not_swallow_the_comment_below_it():
    text = "columns:\n  - name: a\n        # deep\n"
    assert difference(column(0, description="a\nb"), text) == ['+     description: "a\\nb"']


TEXTS = st.one_of(st.text(), st.text(" \t\n\r#:-|>'\"\\{}[],&*!%@`a1.~\x85\u2028")).map(str.strip)


@given(TEXTS, st.integers(0, 3), st.booleans())
def test_any_text_in_any_place_reads_back_the_same_in_another_reader(text, index, crlf):
    patch = {"table": {"description": text}, "columns": Extend([{"name": text}], {index: {"description": text}})}
    data = yaml.safe_load(edit_yaml("x.yml", SIDECAR.replace("\n", "\r\n" if crlf else "\n").encode(), patch))
    texts = data["table"]["description"], data["columns"][index]["description"], data["columns"][-1]["name"]
    assert {one.strip() for one in texts} == {text}


def test_a_comment_inside_what_is_replaced_is_kept_or_the_edit_is_refused():
    assert "# reviewed" in edit_yaml("x.yml", b"tags: [  # reviewed\n  ]\n", {"tags": Extend(["a"])}).decode()
    with pytest.raises(SyncError, match="comment"):
        edit_yaml("x.yml", b"deprecated:\n  note: a  # until May\n  replacement: b\n", {"deprecated": False})
