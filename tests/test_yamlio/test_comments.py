"""People's comments stay with their own entry when keys and entries are added or removed."""

import random
import re

import pytest
import yaml

from catalog_sync.model.problem import SyncError
from catalog_sync.yamlio.editor import Extend, edit_yaml
from catalog_sync.yamlio.removal import remove_entries

NEW = {"columns": Extend([{"name": "new"}])}
TAG = {"tags": Extend(["c"])}


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (
            "columns:\n  - name: a\n    # of a\n\n    # also of a\n\n  # the end\n",
            NEW,
            "columns:\n  - name: a\n    # of a\n\n    # also of a\n  - name: new\n\n  # the end\n",
        ),
        (
            "columns:\n  - name: a\n    tags:\n      - x\n      # of x\n  # of b\n  - name: b\n",
            {"columns": Extend(patched={0: {"type": "INT"}})},
            "columns:\n  - name: a\n    tags:\n      - x\n      # of x\n    type: INT\n  # of b\n  - name: b\n",
        ),
        (
            "columns:\n  - name: a\n\n    # of b\n  - name: b\n",
            {"columns": Extend(patched={0: {"type": "INT"}})},
            "columns:\n  - name: a\n    type: INT\n\n    # of b\n  - name: b\n",
        ),
        (
            "table:\n  name: a\n  # of the table\n# the end\n",
            NEW,
            "table:\n  name: a\n  # of the table\ncolumns:\n  - name: new\n# the end\n",
        ),
        ("columns:\n    # keep sorted\n", NEW, "columns:\n    # keep sorted\n  - name: new\n"),
        ("tags: [\n  a,  # of a\n  b  # of b\n]\n", TAG, "tags: [\n  a,  # of a\n  b,  # of b\n  c\n]\n"),
        ("tags: [\n  b,  # of b\n]\n", TAG, "tags: [\n  b,  # of b\n  c,\n]\n"),
        ("tags: [a,  # of a\n       b]  # of b\n", TAG, "tags: [a,  # of a\n       b,  # of b\n       c]\n"),
        ("tags: [a, b]  # of all\n", TAG, "tags: [a, b, c]  # of all\n"),
        ("x: {\n  a: b  # of a\n}\n", {"x": {"c": "d"}}, "x: {\n  a: b,  # of a\n  c: d\n}\n"),
    ],
)
def test_what_is_added_does_not_come_between_a_comment_and_its_entry(before, patch, after):
    assert edit_yaml("x.yml", before.encode(), patch).decode() == after


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "indexes", "after", "comments"),
    [
        ("c:\n  - a\n    # of a\n  # 1\n  - b # 2\n    # 3\n  # of c\n  - c\n", [1], None, "123"),
        ("c:  # of all\n  # 1\n  - a\n# the end\n", [0], "c: []  # of all\n# the end\n", "1"),
        ("c: &list\n- a\nd: e", [0], "c: &list []\nd: e", ""),
        ("c:\n- a\n- b", [1], "c:\n- a", ""),
        ("c:\n  - a\n\n  - b\n\n  - c\n\n  - d\n", [0, 2], "c:\n  - b\n\n  - d\n", ""),
        ("c:\n  - a\n\n  - b\n\n  - c\n", [1, 2], "c:\n  - a\n", ""),
        ("c:\n  # --- Money ---\n  # 1\n  - a\n  - b\n", [0], "c:\n  # --- Money ---\n  - b\n", "1"),
        ("c:\n  # - name: x\n  #   type: y\n  - a\n  - b\n", [0], "c:\n  # - name: x\n  #   type: y\n  - b\n", ""),
        ("c:\n  - t: |\n      # text\n  - t: | # 1\n      # text\n", [1], "c:\n  - t: |\n      # text\n", "1"),
        ("c:\n  - # 1\n    t: 'a # b'\n  -\n    t: b\n", [0], "c:\n  -\n    t: b\n", "1"),
        ("c: [a, b, c]  # of all\n", [0, 2], "c: [b]  # of all\n", ""),
        ("c: [{name: a}]\n", [0], "c: []\n", ""),
        ("c: [\n  a,  # of a\n  # 1\n  b  # 2\n]\n", [1], "c: [\n  a  # of a\n]\n", "12"),
        ("c: [a,  # of a\n    # 1\n    b]  # 2\n", [1], "c: [a  # of a\n    ]\n", "12"),
        ("c: [a,  # 1\n    b]  # of b\n", [0], "c: [\n    b]  # of b\n", "1"),
        ("c:\n  - &a {t: x}\n  - *a\n  - b\n", [0, 1], "c:\n  - b\n", ""),
    ],
)
def test_a_removed_entry_takes_its_own_comments(before, indexes, after, comments, newline):
    after = after or "c:\n  - a\n    # of a\n  # of c\n  - c\n"
    edited, removed = remove_entries("x.yml", before.replace("\n", newline).encode("utf-8-sig"), "c", indexes)
    assert edited == after.replace("\n", newline).encode("utf-8-sig")
    assert [comment for entry in removed.values() for comment in entry.comments] == [f"# {n}" for n in comments]


def test_an_anchor_that_is_still_used_stays():
    text = b"c:\n  - {t: &a x}\n  - {t: *a, u: &b y}\n  - d\n  - {u: *b}\n"
    edited, removed = remove_entries("x.yml", text, "c", [0, 1, 2])
    assert (edited, list(removed)) == (text.replace(b"  - d\n", b""), [2])
    for shared in (b"c: &all [a, b]\nd: *all\n", b"d: &all [a, b]\nc: *all\n"):
        with pytest.raises(SyncError, match="alias"):
            remove_entries("x.yml", shared, "c", [0])


def random_entry(choose, name, margin, is_flow):
    """Write an entry whose every line holds its name."""

    def sometimes(text):
        return text if choose.random() < 0.4 else ""

    lines = [sometimes(f"# above {name}")]
    if is_flow or choose.random() < 0.3:
        entry = f"{{name: {name}}}," if is_flow else f"- {{name: {name}}}"
        lines.append(entry + sometimes(f"  # beside {name}"))
    else:
        lines.append(f"- name: {name}" + sometimes(f" # beside {name}"))
        lines.append(sometimes(f"  x-note: |\n{margin}    # text of {name}"))
        lines.append(sometimes(f"  tags: # of {name}\n{margin}    - {name}\n{margin}    # tag of {name}"))
    lines.append(sometimes(f"  # below {name}"))
    return "".join(f"{margin}{line}\n" for line in lines if line) + sometimes("\n")


@pytest.mark.parametrize("seed", range(4))
def test_in_random_files_each_entry_keeps_its_lines_together(seed):
    choose = random.Random(seed)
    for _ in range(50):
        is_flow = choose.random() < 0.3
        margin = choose.choice(["  ", "    "] if is_flow else ["", "  ", "    "])
        names = [f"c{index}" for index in range(choose.randint(1, 5))]
        text = "".join(random_entry(choose, name, margin, is_flow) for name in names) + f"{margin}# the end\n"
        text = f"columns: [\n{text}]\n" if is_flow else f"columns:\n{text}"
        text = text.replace("\n", choose.choice(["\n", "\r\n"]))
        gone = [index for index in range(len(names)) if choose.random() < 0.3]
        patched = {
            index: {"description": choose.choice([name, f"{name}\n{name}"]), "tags": Extend([f"{name}_tag"])}
            for index, name in enumerate(names)
            if choose.random() < 0.5
        }
        edited = edit_yaml("x.yml", text.encode(), {"columns": Extend([{"name": "c9"}], patched)})
        edited, removed = remove_entries("x.yml", edited, "columns", gone)

        kept = [name for index, name in enumerate(names) if index not in gone]
        assert [column["name"] for column in yaml.safe_load(edited)["columns"]] == [*kept, "c9"]
        mentions = re.findall(r"c\d|the end", edited.decode())
        assert mentions == sorted(mentions) and set(mentions) == {*kept, "c9", "the end"}, text
        for index, name in enumerate(names):
            comment = re.compile(rf"# (?!text)[a-z ]+{name}")
            left = removed[index].comments if index in gone else comment.findall(edited.decode())
            assert left == comment.findall(text), text
