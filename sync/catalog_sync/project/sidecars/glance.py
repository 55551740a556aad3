"""Says what can be told of a sidecar without parsing it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from catalog_sync.cache.keys import digest_of
from catalog_sync.yamlio.text import decode

# Only a key tells the block's indentation. A comment or a blank line may have any.
_TABLE_BLOCK = re.compile(r"^table:\r?\n(?=( +)\w)((?:[ #].*\n|\r?\n)+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Glance:
    digest: str
    table_name: str  # empty unless the file gives it in the usual way
    may_have_sensitive_tag: bool
    may_use_shared_text: bool


def glance_at(path: str, content: bytes, sensitive_tags: Iterable[str]) -> Glance:
    text = decode(path, content, "replace")
    lowered = text.lower()
    has_tag_word = "tags" in lowered and any(tag in lowered for tag in sensitive_tags)
    # In YAML, an escape can stand for a brace, or join two lines.
    has_braces = any(sign in lowered for sign in ("{{", "{\\", "\\x7b", "007b"))
    return Glance(digest_of(content), glimpse_name(text), has_tag_word, has_braces)


def glimpse_name(text: str) -> str:
    """Find the table's name without parsing. Return "" unless the file gives it in the usual way."""
    match = _TABLE_BLOCK.search(text + "\n")
    if not match:
        return ""
    indent, block = match.groups()
    # This finds every key that looks like the name, and takes its value with any further lines.
    values: list[str] = re.findall(rf"(?am)^{indent}[\"']?name[\"']? *:(.*(?:\s*\n{indent} .*)*)", block)
    if len(values) == 1 and re.fullmatch(r"\s+\w+\s*", values[0], re.ASCII):
        return values[0].strip()
    return ""
