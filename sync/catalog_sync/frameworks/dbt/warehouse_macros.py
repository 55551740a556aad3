"""Stands in for the macros that ask the warehouse, with SQL that has the same columns and lineage."""

from collections.abc import Callable, Sequence
from typing import Any

from catalog_sync.templates.missing import MissingValue, refusal

# Nothing can stand in for these. Each is a missing value, under the name that `sql.functions` can give it by.
QUERIES = (
    "run_query",
    "load_result",
    "dbt_utils.get_column_values",
    "dbt_utils.get_filtered_columns_in_relation",
    "dbt_utils.get_query_results_as_dict",
    "dbt_utils.get_relations_by_pattern",
    "dbt_utils.get_relations_by_prefix",
    "dbt_utils.get_single_value",
)


def stand_ins(adapter: str) -> dict[str, dict[str, Callable[..., Any]]]:
    """Give them by package. Most write BigQuery's SQL, so another warehouse does without those."""
    anywhere: dict[str, Callable[..., Any]] = {"get_intervals_between": lambda *arguments, **keywords: 2}
    bigquery: dict[str, Callable[..., Any]] = {"star": _star, "unpivot": _unpivot, "union_relations": _union_relations}
    checks = dict.fromkeys(("_is_relation", "_is_ephemeral"), lambda *arguments: "")
    return {"dbt": anywhere, "dbt_utils": anywhere | checks | (bigquery if adapter == "bigquery" else {})}


def _star(*arguments: Any, **keywords: Any) -> str:
    # Two of its parameters have names that Python reserves.
    given = dict(zip(("from", "relation_alias", "except", "prefix", "suffix"), arguments, strict=False)) | keywords
    if given.get("prefix") or given.get("suffix"):
        raise refusal([MissingValue("macro", "dbt_utils.star")])
    alias = f"{given['relation_alias']}." if given.get("relation_alias") else ""
    return alias + _all_but(given.get("except") or ())


def _unpivot(
    relation: object,
    cast_to: str = "",
    exclude: Sequence[str] | None = None,
    remove: Sequence[str] | None = None,
    field_name: str = "field_name",
    value_name: str = "value",
    quote_identifiers: bool = False,
) -> str:
    rest = _all_but([*(exclude or ()), *(remove or ())])
    kept = "".join(f"`{name.strip('`')}`, " for name in exclude or ())
    value = f"TO_JSON_STRING((SELECT AS STRUCT unpivoted.{rest}))"
    return f"SELECT {kept}'' AS {field_name}, {value} AS {value_name} FROM {relation} AS unpivoted"


def _union_relations(
    relations: Sequence[object],
    column_override: object = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    source_column_name: str | None = "_dbt_source_relation",
    where: str | None = None,
) -> str:
    source = f"'' AS {source_column_name}, " if source_column_name else ""
    queries = (f"SELECT * FROM {relation}" + (f" WHERE {where}\n" if where else "") for relation in relations)
    columns = ", ".join(f"`{name}`" for name in include) or _all_but(exclude)
    return f"SELECT {source}{columns} FROM ({' FULL UNION ALL BY NAME '.join(queries)})"


def _all_but(names: Sequence[str]) -> str:
    quoted = ", ".join(f"`{name.strip('`')}`" for name in names)
    return f"* EXCEPT ({quoted})" if names else "*"
