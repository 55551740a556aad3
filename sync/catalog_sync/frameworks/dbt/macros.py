"""The macros of dbt and dbt_utils whose columns and lineage can be told without the warehouse."""

from collections.abc import Callable, Iterable, Sequence

_TYPES = {"string": "STRING", "timestamp": "TIMESTAMP", "boolean": "BOOLEAN", "numeric": "NUMERIC"}
_TYPES |= {"int": "INT64", "bigint": "INT64", "float": "FLOAT64"}


def standard_macros(dialect: str) -> dict[str, dict[str, Callable[..., str]]]:
    """Return them by package. They give BigQuery's SQL, so another warehouse gets only those that suit any."""

    def concat(fields: Iterable[str]) -> str:
        return " || ".join(map(str, fields))

    def hashed(field: str) -> str:
        return f"TO_HEX(MD5(CAST({field} AS STRING)))"

    def surrogate_key(field_list: Iterable[str]) -> str:
        parts = (f"COALESCE(CAST({field} AS STRING), '_dbt_utils_surrogate_key_null_')" for field in field_list)
        return hashed(" || '-' || ".join(parts))

    core: dict[str, Callable[..., str]] = {
        **{f"type_{name}": kind.format for name, kind in _TYPES.items()},
        "concat": concat,
        "hash": hashed,
        "cast": lambda field, type: f"CAST({field} AS {type})",
        "any_value": lambda expression: f"ANY_VALUE({expression})",
        "string_literal": lambda value: f"'{value}'",
        "current_timestamp": lambda: "CURRENT_TIMESTAMP",
    }
    if dialect == "bigquery":
        core |= {
            "safe_cast": lambda field, type: f"SAFE_CAST({field} AS {type})",
            "bool_or": lambda expression: f"LOGICAL_OR({expression})",
            "date_trunc": lambda datepart, date: f"TIMESTAMP_TRUNC(CAST({date} AS TIMESTAMP), {datepart})",
            "dateadd": lambda datepart, interval, from_date_or_timestamp: (
                f"DATETIME_ADD(CAST({from_date_or_timestamp} AS DATETIME), INTERVAL {interval} {datepart})"
            ),
            "datediff": lambda first_date, second_date, datepart: (
                f"DATETIME_DIFF(CAST({second_date} AS DATETIME), CAST({first_date} AS DATETIME), {datepart})"
            ),
        }
    utilities: dict[str, Callable[..., str]] = {
        "generate_surrogate_key": surrogate_key,
        "safe_divide": lambda numerator, denominator: f"({numerator}) / NULLIF(({denominator}), 0)",
        "group_by": lambda n: f"GROUP BY {', '.join(map(str, range(1, n + 1)))}",
    }

    def date_spine(datepart: str, start_date: str, end_date: str) -> str:
        steps = f"GENERATE_ARRAY(0, {core['datediff'](start_date, end_date, datepart)} - 1)"
        return f"SELECT {core['dateadd'](datepart, 'step', start_date)} AS date_{datepart} FROM UNNEST({steps}) AS step"

    if dialect == "bigquery":
        utilities |= {"date_spine": date_spine, "unpivot": _unpivot, "union_relations": _union_relations}
    return {"dbt": core, "dbt_utils": utilities}


# dbt asks the warehouse for these macros' columns. The SQL here has the same columns and lineage without asking.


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
