"""Editing a sidecar changes only the lines that it must."""

from difflib import ndiff

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from catalog_sync.model.problem import SyncError
from catalog_sync.project.recipe_template import dump_recipe
from catalog_sync.yamlio.editor import Extend, edit_yaml
from catalog_sync.yamlio.reader import read_yaml, typed_scalar
from catalog_sync.yamlio.writer import COMMENT, Inline, dump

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
    text = "columns:\n  - name: a\n    description: x\n        # deep\n"
    assert difference(column(0, description="a\nb"), text)[-1] == '+     description: "a\\nb"'


TEXTS = st.one_of(st.text(), st.text(" \t\n\r#:-|>'\"\\{}[],&*!%@`a1.~\x85\u2028")).map(str.strip)


@given(TEXTS, st.integers(0, 3), st.booleans())
def test_any_text_in_any_place_reads_back_the_same_in_another_reader(text, index, crlf):
    patch = {"table": {"description": text}, "columns": Extend([{"name": text}], {index: {"description": text}})}
    data = yaml.safe_load(edit_yaml("x.yml", SIDECAR.replace("\n", "\r\n" if crlf else "\n").encode(), patch))
    texts = data["table"]["description"], data["columns"][index]["description"], data["columns"][-1]["name"]
    assert {text.strip() for text in texts} == {text}


@pytest.mark.parametrize(
    "text", ["no", "oN", "y", "007", "0o7", "1e3", "1:30", "2024-01-01", "~", "<<", "=", "a?", ":a", "a://b"]
)
def test_text_that_looks_like_something_else_stays_text(text):
    check_reads_back(text)


@given(TEXTS | st.text(" \na"))
def test_new_text_reads_back_the_same_in_both_versions_of_yaml(text):
    check_reads_back(text)


def check_reads_back(text):
    data = {"text": text, "list": [text], "long": [text] * 50, "keys": [{f"{text} key": None}]}
    written = dump(data, literals=False)
    assert yaml.safe_load(written) == YAML(typ="safe", pure=True).load(written) == data
    assert read_yaml("x.yml", written.encode(), plain=typed_scalar).data == data


def test_a_new_file_keeps_each_value_on_its_line():
    key, text = "folder/" * 40, "word " * 100 + "😀"
    column = {"name": "day", COMMENT: "partition column", "description": text, "tags": ["a"]}
    assert dump({Inline(key, '"'): Inline(["a"] * 50, '"'), "columns": [column]}).splitlines() == [
        f'"{key}": [' + ", ".join(['"a"'] * 50) + "]",
        "columns:",
        "  - name: day  # partition column",
        f"    description: {text}",
        "    tags: [a]",
    ]


def test_a_comment_inside_what_is_replaced_is_kept_or_the_edit_is_refused():
    assert "# reviewed" in edit_yaml("x.yml", b"tags: [  # reviewed\n  ]\n", {"tags": Extend(["a"])}).decode()
    with pytest.raises(SyncError, match="comment"):
        edit_yaml("x.yml", b"deprecated:\n  note: a  # until May\n  replacement: b\n", {"deprecated": False})


@pytest.mark.parametrize(("value", "text"), [(True, "true"), (False, "false"), (3, "3"), (None, "null")])
def test_a_value_that_is_not_text_is_written_unquoted(value, text):
    assert edit_yaml("x.yml", b"a: 'b'\n", {"a": value, "c": value}).decode() == f"a: {text}\nc: {text}\n"


def test_a_recipe_reads_back_with_its_types():
    recipe = {"#": "a key", "rate": 0.00001, "port": 5432, "on": True, "no": None, "texts": ["oN", "1:30", "5", "a\nb"]}
    written = dump_recipe(recipe)
    assert read_yaml("recipe.yml", written.encode(), plain=typed_scalar).data == yaml.safe_load(written) == recipe
