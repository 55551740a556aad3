"""Values as YAML that any reader takes for the same text."""

import json
import re
from typing import Any

from yaml import ScalarNode
from yaml.resolver import Resolver

COMMENT = "#"  # the key of a mapping's comment, which follows its first line
_WIDTH = 80  # of a list on one line
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")
# Numbers and booleans of YAML 1.2 too, which editors follow.
_NEEDS_QUOTES = re.compile(r"""^[-+.\d\s?:,\[\]{}#&*!|>'"%@`=<]|^[yn]$|:(\s|$)|\s#|[\t\n]|\s$""", re.IGNORECASE)
_resolve = Resolver().resolve


def inline(value: Any, style: str = "", in_flow: bool = False) -> str:
    """On one line. `style` is the quote to prefer."""
    if isinstance(value, dict):
        pairs = (f"{inline(key, '', True)}: {inline(item, '', True)}" for key, item in value.items() if key != COMMENT)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, '', True) for item in value)}]"
    if not isinstance(value, str):
        return json.dumps(value)
    is_printable = not _UNPRINTABLE.search(value) and "\n" not in value
    if is_printable and style not in ("'", '"') and _is_plain(value, in_flow):
        return value
    if is_printable and (style == "'" or (style != '"' and '"' in value and "'" not in value)):
        return "'" + value.replace("'", "''") + "'"
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _is_plain(text: str, in_flow: bool) -> bool:
    is_text = _resolve(ScalarNode, text, (True, False)).endswith(":str")  # type: ignore[no-untyped-call]
    return is_text and not _NEEDS_QUOTES.search(text) and not (in_flow and re.search(r"[,\[\]{}?]|://", text))


def fits_block(value: Any) -> bool:
    return isinstance(value, str) and value[:1].strip() != "" and not _UNPRINTABLE.search(value)


def indented(lines: list[str], indent: int) -> list[str]:
    return [" " * indent + line if line else "" for line in lines]


def block(value: Any, literals: bool = True) -> tuple[str, list[str]]:
    """What follows the key on its line, and the lines below, not yet indented."""
    if literals and fits_block(value) and "\n" in value:
        return "|", value.split("\n")
    if isinstance(value, dict) and value:
        return "", mapping_lines(value, literals)
    if isinstance(value, list) and (any(isinstance(item, dict) for item in value) or len(inline(value)) > _WIDTH):
        return "", [line for item in value for line in item_lines(item, literals)]
    return inline(value), []


def mapping_lines(mapping: dict[str, Any], literals: bool = True) -> list[str]:
    lines = []
    for key, item in mapping.items():
        if key != COMMENT:
            head, body = block(item, literals)
            lines += [f"{inline(key)}: {head}".rstrip(" "), *indented(body, 2)]
    return [f"{lines[0]}  # {mapping[COMMENT]}", *lines[1:]] if COMMENT in mapping else lines


def item_lines(item: Any, literals: bool = True) -> list[str]:
    first, *others = mapping_lines(item, literals) if isinstance(item, dict) else [inline(item)]
    return [f"- {first}", *indented(others, 2)]
