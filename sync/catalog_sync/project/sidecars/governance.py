"""Reads owners, tags and the rest from a block of YAML, in a sidecar or in a directory's defaults."""

from typing import Any

from catalog_sync.model.codec import to_bool
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, KINDS
from catalog_sync.model.table import Lists, Member, Text
from catalog_sync.yamlio.reader import Document


def text_at(document: Document, block: Any, *steps: Any) -> Text | None:
    """Read the text under the last of the `steps`, which is a key of `block`."""
    text = block.get(steps[-1]) if isinstance(block, dict) else None
    return Text(text.strip(), document.locate(*steps, key=True)) if isinstance(text, str) else None


def read_lists(document: Document, block: Any, *steps: Any) -> Lists:
    """Read the kinds of metadata that are lists, such as owners and tags."""
    lists = {}
    for name, kind in KINDS.items():
        if not (kind.is_list and isinstance(block.get(name), list)):
            continue
        value_key, detail_key = kind.item_keys
        members = []
        for index, entry in enumerate(block[name]):
            if isinstance(entry, dict):
                value, detail = entry.get(value_key), entry.get(detail_key, "")
            else:
                value, detail = entry, ""
            if isinstance(value, str) and isinstance(detail, str):
                members.append(Member(value.strip(), document.locate(*steps, name, index), detail.strip()))
        lists[name] = tuple(members)
    return lists


def read_values(document: Document, block: Any, *steps: Any) -> dict[str, Text]:
    """Read the single values other than the description. A nested one gets a key such as `properties.tier`."""
    keys = [key for key, kind in KINDS.items() if not kind.is_list and kind not in (DESCRIPTION, DEPRECATED)]
    texts = {key: text_at(document, block, *steps, key) for key in (*keys, "classification") if "." not in key}
    for group in ("deprecated", "properties"):
        if not isinstance(block.get(group), dict):
            continue
        for key in block[group]:
            if group == "properties" or f"{group}.{key}" in KINDS:
                texts[f"{group}.{key}"] = text_at(document, block[group], *steps, group, key)
    if (flag := block.get("deprecated")) is not None:
        is_deprecated = isinstance(flag, dict) or to_bool(flag)
        texts["deprecated"] = Text(str(is_deprecated).lower(), document.locate(*steps, "deprecated", key=True))
    return {key: text for key, text in texts.items() if text}
