"""Builds a project's tables in DuckDB, from its seed files and its SQL models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb
import sqlglot
from sqlglot import exp

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.templates.missing import marked_in, refusal

# Otherwise DuckDB downloads extensions on demand.
_OFFLINE: Json = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_READERS = {".csv": "read_csv", ".jsonl": "read_json"}
# BigQuery's name for each of DuckDB's types. Any other type is JSON, an integer or a string.
_TYPES = {
    "boolean": "BOOLEAN",
    "float": "FLOAT",
    "double": "FLOAT",
    "decimal": "NUMERIC",
    "blob": "BYTES",
    "date": "DATE",
    "time": "TIME",
    "interval": "INTERVAL",
    "timestamp": "DATETIME",
    "timestamp with time zone": "TIMESTAMP",
}

Models = Mapping[TableName, tuple[str, Callable[[], list[str]]]]  # each one's path, and a function that renders it


@dataclass
class EmbeddedDatabase:
    """The database, with its tables as `tables.get` would return them."""

    database: duckdb.DuckDBPyConnection = field(default_factory=lambda: duckdb.connect(config=_OFFLINE))
    tables: dict[TableName, Json] = field(default_factory=dict)
    unbuilt: dict[TableName, str] = field(default_factory=dict)  # with the reason

    def query(self, sql: str) -> list[Json]:
        """Run BigQuery SQL in DuckDB. Raise ValueError for an invalid query."""
        try:
            with self.database.cursor() as cursor:
                query = sqlglot.parse_one(sql, dialect="bigquery")
                wildcards = [table for table in query.find_all(exp.Table) if table.name.endswith("*")]
                for table in wildcards:
                    table.replace(_wildcard(cursor, table))
                rows = cursor.execute(_for_duckdb(query)).fetchall()
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            raise ValueError(str(error).splitlines()[0]) from None
        return [{f"f{index}_": cell for index, cell in enumerate(row)} for row in rows]


def _wildcard(database: duckdb.DuckDBPyConnection, table: exp.Table) -> exp.Expr:
    """Combine every table that has the prefix, with the rest of its name as `_TABLE_SUFFIX`."""
    prefix = table.name.removesuffix("*")
    listing = "SELECT table_name FROM duckdb_tables() WHERE schema_name = ? AND starts_with(table_name, ?)"
    parts = []
    for (name,) in database.execute(listing, [table.db, prefix]).fetchall():
        suffix = exp.Literal.string(name.removeprefix(prefix)).as_("_TABLE_SUFFIX")
        parts.append(exp.select("*", suffix).from_(exp.table_(name, table.db, quoted=True)).sql("duckdb"))
    if not parts:
        raise ValueError(f"{table.db}.{table.name} does not match any table.")
    union = sqlglot.parse_one(" UNION ALL BY NAME ".join(parts), dialect="duckdb")
    return exp.Subquery(this=union, alias=table.args.get("alias"))


def build(root: Path, seeds: str, project: str, models: Models, has_dbt: bool = False) -> EmbeddedDatabase:
    """Build the seeds, then the models. Seeds are `DATASET/TABLE.csv` or `.jsonl`, and belong to `project`.

    A seed with a model's name stands in for that model if it cannot be built.
    """
    built = EmbeddedDatabase()
    _load_seeds(built, root / seeds, project)
    built.database.execute("SET enable_external_access = false")  # a model reads tables, never files

    statements, failures = _parse_models(models)
    for name in _in_order(statements, failures):
        try:
            built.tables[name] = _build_model(built.database, name, statements[name])
        except (duckdb.Error, sqlglot.errors.SqlglotError) as error:
            failures[name] = _build_failure(models[name][0], error, _missing_inputs(statements[name], built))
    for name, (path, _) in models.items():
        if name in built.tables:
            built.unbuilt.pop(name, None)
        elif failure := failures.get(name):
            built.unbuilt[name] = f"{_reason(path, failure.cause)} {_fix(name, failure, seeds, has_dbt)}"
    return built


@dataclass(frozen=True)
class _Failure:
    """Why a model was not built."""

    cause: Exception | str
    needs: Sequence[str] = ()  # the settings under `sql` that would let it render
    missing_inputs: Sequence[str] = ()


def _load_seeds(built: EmbeddedDatabase, folder: Path, project: str) -> None:
    files = sorted(file for file in folder.glob("*/*") if file.suffix in _READERS)
    for file in files:
        name = TableName(project, file.parent.name, file.stem)
        try:
            built.tables[name] = _create(built.database, name, f"FROM {_READERS[file.suffix]}(?)", str(file))
        except duckdb.Error as error:
            built.unbuilt[name] = _reason(file.name, error)


def _parse_models(models: Models) -> tuple[dict[TableName, Any], dict[TableName, _Failure]]:
    statements = {}
    failures = {}
    for name, (_, render) in models.items():
        try:
            statement = _without_variables(sqlglot.parse_one(render()[0], dialect="bigquery"))
            if not isinstance(_query(statement), exp.Query):
                raise ValueError("it is neither one SELECT nor one CREATE ... AS SELECT")
            statements[name] = statement
        except NotUnderstood as error:
            failures[name] = _Failure(str(error), needs=error.needs)
        except (sqlglot.errors.SqlglotError, TypeError, ValueError) as error:
            failures[name] = _Failure(str(error))
    return statements, failures


def _without_variables(script: Any) -> Any:
    """Turn DECLAREs and one query into that query, with each variable's default in its place."""
    *declarations, last = script.expressions if isinstance(script, exp.Block) else [script]
    if not all(isinstance(statement, exp.Declare) for statement in declarations):
        return script
    items = [item for statement in declarations for item in statement.expressions]
    for item in reversed(items):  # a default may use an earlier variable
        names = {name.name.lower() for name in item.this}
        value = exp.paren(item.args.get("default") or exp.null())
        if kind := item.args.get("kind"):
            value = exp.paren(exp.cast(value, kind))
        for column in list(last.find_all(exp.Column)):
            if not column.table and column.name.lower() in names:
                is_selected = isinstance(column.parent, exp.Select) and column.arg_key == "expressions"
                column.replace(exp.alias_(value, column.name) if is_selected else value.copy())
    return last


def _build_failure(path: str, error: Exception, missing: list[str]) -> _Failure:
    cause = str(error)
    if missing:
        cause = f"it reads {' and '.join(missing)}, which {'are' if len(missing) > 1 else 'is'} not there"
    if unknown_values := marked_in(_reason(path, cause)):
        not_understood = refusal(unknown_values)
        return _Failure(str(not_understood), needs=not_understood.needs)
    return _Failure(cause, missing_inputs=missing)


def _fix(name: TableName, failure: _Failure, seeds: str, has_dbt: bool) -> str:
    if failure.needs:
        settings = " and ".join(f"`sql.{setting}`" for setting in failure.needs)
        return f"Set {settings} in datasets.yml."
    tables = failure.missing_inputs or [f"{name.dataset}.{name.table}"]
    # dbt would take a CSV file for a seed of its own, which clashes with the model of that name.
    suffix, content = ("jsonl", "one row as a line of JSON") if has_dbt else ("csv", "a header and one row")
    files = " and ".join(f"{seeds}/{table.replace('.', '/')}.{suffix}" for table in tables)
    return f"To stand in for {' and '.join(tables)}, add {files}, with {content}."


def _missing_inputs(statement: Any, built: EmbeddedDatabase) -> list[str]:
    """List the tables that a model reads and the warehouse lacks, each as `DATASET.TABLE`."""
    present = {f"{name.dataset}.{name.table}".lower() for name in built.tables}
    read = (f"{table.db}.{table.name}" for table in _query(statement).find_all(exp.Table) if table.db)
    return sorted({table for table in read if table.lower() not in present and not table.endswith("*")})


def _in_order(statements: dict[TableName, Any], failures: dict[TableName, _Failure]) -> list[TableName]:
    """Put each model after its inputs. Those in a cycle are added to `failures` instead."""
    inputs = {}
    for name, statement in statements.items():
        tables = _query(statement).find_all(exp.Table)
        inputs[name] = {TableName(name.project, table.db, table.name) for table in tables}
    while True:
        try:
            return [name for name in TopologicalSorter(inputs).static_order() if name in inputs]
        except CycleError as error:
            for name in set(error.args[1]):
                failures[name] = _Failure("it depends on itself")
                del inputs[name]


def _query(statement: Any) -> Any:
    return statement.expression if isinstance(statement, exp.Create) else statement


def _for_duckdb(query: Any) -> str:
    for table in query.find_all(exp.Table):
        table.set("catalog", None)  # DuckDB holds every project's datasets side by side
    return str(query.sql(dialect="duckdb"))


def _build_model(database: duckdb.DuckDBPyConnection, name: TableName, statement: Any) -> Json:
    resource = _create(database, name, _for_duckdb(_query(statement).copy()))
    if isinstance(statement, exp.Create) and statement.kind == "VIEW":
        resource |= {"type": "VIEW", "view": {"query": _query(statement).sql(dialect="bigquery", comments=False)}}
    for option in statement.find_all(exp.Property):
        if option.name.lower() == "description":
            resource["description"] = option.args["value"].name
    return resource


def _create(database: duckdb.DuckDBPyConnection, name: TableName, query: str, *parameters: str) -> Json:
    dataset, table = (exp.to_identifier(part, quoted=True).sql("duckdb") for part in (name.dataset, name.table))
    database.execute(f"CREATE SCHEMA IF NOT EXISTS {dataset}")
    database.execute(f"CREATE OR REPLACE TABLE {dataset}.{table} AS {query}", parameters)
    relation = database.sql(f"FROM {dataset}.{table}")
    return {"type": "TABLE", "schema": {"fields": list(map(_field, relation.columns, relation.types))}}


def _field(name: str, kind: Any) -> Json:
    if kind.id == "list":
        return _field(name, kind.child) | {"mode": "REPEATED"}
    if kind.id == "struct":
        return {"name": name, "type": "RECORD", "fields": [_field(*child) for child in kind.children]}
    if kind.id in _TYPES:
        return {"name": name, "type": _TYPES[kind.id]}
    if str(kind) == "JSON":
        return {"name": name, "type": "JSON"}
    return {"name": name, "type": "INTEGER" if kind.id.endswith(("int", "integer")) else "STRING"}


def _reason(path: str, error: Exception | str) -> str:
    return f"The embedded warehouse could not build {path}: {str(error).splitlines()[0].rstrip('.!')}."
