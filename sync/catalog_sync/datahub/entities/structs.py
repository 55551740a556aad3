"""Recognises the structs that DataHub's source cannot parse. It stores one as a single field, with its whole type."""

import re

from catalog_sync.model.change import Json

_TOKEN = re.compile(r"`[^`]*`|'[^']*'|\([^)]*\)|\w+|[<>,]")


def unparsed_names(field: Json) -> list[str]:
    """List the names inside a column's type, each after a dot, if the source gives up on that type."""
    text = field.get("nativeDataType", "")
    if not (text.endswith(">") and ("`" in text or " not null" in text or " collate " in text)):
        return []
    names: list[str] = []
    around: list[str | None] = []  # for each open bracket, the path of its struct, or None if it is no struct's
    path = ""
    previous = ""
    expects_name = False
    is_unparsed = False
    for token in _TOKEN.findall(text):
        if expects_name and token != ">":
            path = f"{around[-1]}.{token.strip('`')}"
            names.append(path)
            is_unparsed |= bool(re.search("[ <>]", token))
        elif token == "<":
            around.append(path if previous == "struct" else None)
        elif token == ">":
            around = around[:-1]
        else:
            is_unparsed |= token in ("null", "collate")
        previous = token
        expects_name = token in ("<", ",") and bool(around) and around[-1] is not None
    return names if is_unparsed else []
