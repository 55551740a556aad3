"""Defines `sensitive-upstream`, given the tags that flow into a table's columns."""

import json
import re
from collections.abc import Iterator

from catalog_sync.model.change import Json
from catalog_sync.model.ids import short
from catalog_sync.model.table import Column, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.rules.facts import CATALOG_ONLY, Facts, Flow, Violation

SENSITIVE_UPSTREAM = "sensitive-upstream"
_UNFOLLOWED = "Name the columns and their tables in the SQL. Or tag those that hold it, and add `--update-baseline`."


def tag_key(tag: str) -> str:
    """Give the same key for a tag's name and its id, in any case."""
    return short(Reference("tag", tag).urn).lower()


def sensitive_upstream(facts: Facts, options: Json) -> Iterator[Violation]:
    listed = {column_key(column.name): column for column in facts.table.columns}
    watched = set(map(tag_key, options["tags"]))
    for flow in facts.flows:
        if tag_key(flow.tag) not in watched:
            continue
        key = column_key(flow.column)
        source, *steps = flow.path
        entry = f"{key}({flow.tag}){'' if flow.is_seen_offline else CATALOG_ONLY}"
        details = (" → ".join([f"{source} ({flow.tag})", *steps]),)
        if flow.lost_in:
            message = f"`{flow.column}` ({flow.tag}) goes somewhere that could not be followed: {flow.lost_in}."
            yield Violation(message, _UNFOLLOWED, None, entry, "", details, flow.is_settled, is_unsure=True)
            continue
        yield Violation(
            f"`{flow.column}` is made from `{source}`, and lacks its tag `{flow.tag}`.",
            _fix(facts, flow, listed.get(key)),
            listed[key].location if key in listed else None,
            entry,
            details=details,
            is_settled=flow.is_settled,
        )


def _fix(facts: Facts, flow: Flow, column: Column | None) -> str:
    path = facts.table.location.path
    present = column.lists.get("tags", ()) if column else ()
    names = [*(tag.value for tag in present), flow.tag]
    tags = f"tags: [{', '.join(map(_yaml_scalar, names))}]"
    if present and facts.table.is_from_framework(present[0].location):
        return f"Write `{tags}` under `{flow.column}` in {present[0].location.path}."
    if not facts.has_sidecar or facts.table.is_from_framework(facts.table.location):
        return f"Start a sidecar with `catalog-sync draft {path}`, and write `{tags}` under `{flow.column}`."
    if column and not facts.table.is_from_framework(column.location):
        return f"Write `{tags}` under `{column.name}` in {path}."
    return f"Add `- {{name: {_yaml_scalar(flow.column)}, {tags}}}` under `columns` in {path}."


def _yaml_scalar(text: str) -> str:
    return text if re.fullmatch(r"\w[\w.-]*", text) else json.dumps(text, ensure_ascii=False)
