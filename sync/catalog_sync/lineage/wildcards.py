"""Decides which tables a wildcard such as `shop.sales_*` stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_sync.model.ids import id_parts
from catalog_sync.model.table import TableName

if TYPE_CHECKING:
    from catalog_sync.sql.syntax.suffixes import Suffixes

_DATE = re.compile(r"_?\d{8}")


def matching_tables(
    wildcard: TableName, suffixes: Suffixes, known: Iterable[str], urn_of: Callable[[TableName], str]
) -> list[TableName]:
    """List the tables that match, among those with the `known` ids. The wildcard itself stands for dated shards."""
    prefix = wildcard.table.removesuffix("*")
    sharded = urn_of(wildcard)
    # An id may be in lower case, so the prefix is taken from one.
    platform, name, env = id_parts(urn_of(replace(wildcard, table=f"{prefix}x")))
    start = name.removesuffix("x")
    digits = prefix.removeprefix(prefix.rstrip("0123456789"))  # the start of a date, in `events_2026*`
    has_shards = False
    by_suffix = {}
    for urn in known:
        other_platform, other_name, other_env = id_parts(urn)
        if urn == sharded:
            has_shards = True
        elif (other_platform, other_env) == (platform, env) and other_name.startswith(start):
            suffix = other_name.removeprefix(start)
            if _DATE.fullmatch(digits + suffix):  # some catalogs keep shards apart
                has_shards = True
            else:
                by_suffix[suffix] = replace(wildcard, table=prefix + suffix)
    tables = [table for suffix, table in sorted(by_suffix.items()) if suffixes.allow(suffix)]
    if suffixes.may_be_dates:
        return [wildcard, *tables] if has_shards or not tables else tables
    listed = [replace(wildcard, table=prefix + suffix) for suffix in suffixes.listed]
    return listed or tables or sorted(by_suffix.values()) or [wildcard]
