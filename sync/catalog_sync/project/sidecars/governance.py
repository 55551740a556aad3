"""Reads owners, tags and the rest from a block of YAML, in a sidecar or in a directory's defaults."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog_sync.model.codec import to_bool
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, KINDS
from catalog_sync.model.table import DataTest, Lists, Member, Table, Text
from catalog_sync.yamlio.reader import Document


def text_at(document: Document, block: Any, *steps: Any) -> Text | None:
    """Read the text under the last of the `steps`, which is a key of `block`."""
    text = block.get(steps[-1]) if isinstance(block, dict) else None
    return Text(text.strip(), document.locate(*steps, key=True)) if isinstance(text, str) else None


def read_lists(document: Document, block: Any, *steps: Any) -> Lists:
    lists = {}
    for name, kind in KINDS.items():
        if kind.is_list and isinstance(items := block.get(name), list):
            value_key, detail_key = kind.item_keys
            pairs = [(i.get(value_key), i.get(detail_key, "")) if isinstance(i, dict) else (i, "") for i in items]
            lists[name] = tuple(
                Member(value.strip(), document.locate(*steps, name, index), detail.strip())
                for index, (value, detail) in enumerate(pairs)
                if isinstance(value, str) and isinstance(detail, str)
            )
    return lists


def read_upstream(document: Document, block: Any) -> tuple[Member, ...] | None:
    if not isinstance(items := block.get("upstream"), list):
        return None
    named = ((index, item) for index, item in enumerate(items) if isinstance(item, str))
    return tuple(Member(item.strip(), document.locate("table", "upstream", index)) for index, item in named)


def read_tests(document: Document, block: Any, column: str, *steps: Any) -> Iterator[DataTest]:
    for index, item in enumerate(items if isinstance(items := block.get("tests"), list) else ()):
        entries: Any = item.items() if isinstance(item, dict) else [(str(item).strip(), {})]
        for kind, arguments in entries:
            if isinstance(arguments, dict) and not kind.startswith("x-"):
                texts = {
                    key: list(map(str, one)) if key == "values" and isinstance(one, list) else str(one).strip()
                    for key, one in arguments.items()
                    if not key.startswith("x-")
                }
                yield DataTest(kind, column, document.locate(*steps, "tests", index), texts)


def read_values(document: Document, block: Any, *steps: Any) -> dict[str, Text]:
    keys = [key for key, kind in KINDS.items() if not kind.is_list and kind not in (DESCRIPTION, DEPRECATED)]
    texts = {key: text_at(document, block, *steps, key) for key in (*keys, "classification") if "." not in key}
    for group in ("deprecated", "properties"):
        for key in block[group] if isinstance(block.get(group), dict) else ():
            if group == "properties" or f"{group}.{key}" in KINDS:
                texts[f"{group}.{key}"] = text_at(document, block[group], *steps, group, key)
    if (flag := block.get("deprecated")) is not None:
        is_deprecated = isinstance(flag, dict) or to_bool(flag)
        texts["deprecated"] = Text(str(is_deprecated).lower(), document.locate(*steps, "deprecated", key=True))
    return {key: text for key, text in texts.items() if text}


def with_defaults(table: Table, defaults: Table | None) -> Table:
    """A sidecar's lists add to the directory's, and its single values take their place."""
    if defaults is None:
        return table
    lists = {name: (*members, *table.lists.get(name, ())) for name, members in defaults.lists.items()}
    return replace(
        table,
        name=table.name.over(defaults.name),
        lists={**table.lists, **lists},
        values={**defaults.values, **table.values},
        inherited=frozenset({*defaults.lists, *defaults.values} - {*table.lists, *table.values}),
    )
