"""Connects to a relational database with the recipe's settings."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, NoReturn, Protocol, TypeVar

import sqlalchemy
from sqlalchemy import types
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.exc import NoSuchTableError, SQLAlchemyError

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Problem, ServiceError, SyncError, cut_short, nearest
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Field, Found, Missing, Platform
from catalog_sync.warehouses.recipe import denied
from catalog_sync.warehouses.waiting import Breaker, Unavailable, in_background, query_timeout, timed_out

PATIENCE = 25.0  # seconds for a look-up
_CONNECT_SECONDS = 15

_Result = TypeVar("_Result")


class Dialect(Platform, Protocol):
    """What a connection needs from its platform, beyond what every platform has."""

    session: tuple[str, ...]  # statements that make a connection read-only, and its times UTC
    grant: str  # the fix when the user is refused

    def time_limit(self, seconds: float, server: Any) -> str:
        """Give the SQL that limits how long each later statement may run. `server` is SQLAlchemy's dialect."""

    def excluding_setting(self, name: TableName, kind: str, config: Json) -> str | None:
        """Name the setting that keeps a table or view out, if one does."""


class RelationalWarehouse:
    def __init__(self, platform: Dialect, config: Json, parse: Callable[[Json], Any]) -> None:
        self.platform = platform
        self.config = config
        self._answers: dict[TableName, Answer] = {}
        self._outages: dict[str, Problem] = {}  # by database, since each would be waited out again
        self._look_ups = Breaker(PATIENCE)
        self._queries = Breaker(query_timeout())
        self._settings = parse(platform.narrow(config, []))
        self._engine = cache(self._create_engine)
        self._engine("")  # a missing driver shows here

    @property
    def comments(self) -> NoReturn:
        raise ConfigError("config", f"`persist_docs` is not available for {self.platform.id}.", "Turn it off.")

    def _create_engine(self, database: str) -> sqlalchemy.Engine:
        options = {**self._settings.options, "poolclass": sqlalchemy.NullPool}
        options = {key: value for key, value in options.items() if not key.startswith(("pool_", "max_overflow"))}
        options["connect_args"] = {"connect_timeout": _CONNECT_SECONDS, **options.get("connect_args", {})}
        try:
            url = sqlalchemy.make_url(self._settings.get_sql_alchemy_url())
            engine = sqlalchemy.create_engine(url.set(database=database) if database else url, **options)
        except (SQLAlchemyError, TypeError, ValueError) as error:
            message = f"The connection's settings cannot be used ({type(error).__name__})."
            raise ConfigError("recipe", message, "Check `host_port`, `sqlalchemy_uri` and `options`.") from None
        self._settings.install_rds_iam_auth(engine)
        return engine

    @contextmanager
    def _connected(self, database: str) -> Iterator[sqlalchemy.Connection]:
        if database in self._outages:
            raise ServiceError.of([self._outages[database]])
        is_open = False
        started = time.monotonic()
        try:
            with self._engine(database).connect() as connection, warnings.catch_warnings():
                warnings.simplefilter("ignore", sqlalchemy.exc.SAWarning)  # about types that it does not know
                is_open = True
                yield connection
        except SQLAlchemyError as error:
            reason = cut_short(" ".join(str(getattr(error, "orig", None) or error).split()), 500)
            is_denial = "denied" in reason or "authentication" in reason
            rule = "warehouse-refused" if is_open or is_denial else "warehouse-unreachable"
            fix = self.platform.grant if is_denial else "Fix the cause, and run again."
            is_silent = not is_open and time.monotonic() - started >= _CONNECT_SECONDS
            error_class = Unavailable if is_silent else ServiceError
            failure = error_class(rule, f"{self.platform.id} answered: {reason}", fix)
            if not is_open:
                self._outages[database] = failure.problem
            raise failure from None

    def _with_time_limit(
        self, breaker: Breaker, database: str, work: Callable[[sqlalchemy.Connection], _Result]
    ) -> _Result:
        """Do the work on a new connection. The server stops a slow statement, and a silent server is left behind."""
        seconds = breaker.time_limit()

        def connect_and_work() -> _Result:
            with self._connected(database) as connection:
                connection.exec_driver_sql(self.platform.time_limit(seconds, connection.dialect))
                started = time.monotonic()
                try:
                    return work(connection)
                except SQLAlchemyError:
                    if time.monotonic() - started < seconds:
                        raise
                    raise timed_out(self.platform.id, seconds, is_query=breaker is self._queries) from None

        with breaker.attempt():
            future = in_background(connect_and_work)
            if not wait([future], seconds + _CONNECT_SECONDS).done:
                raise self._silent(seconds + _CONNECT_SECONDS)
            return future.result()

    def _silent(self, seconds: float) -> Unavailable:
        message = f"{self.platform.id} gave no answer for {seconds:g} seconds."
        return Unavailable("warehouse-unreachable", message, "Check the network and the server, then run again.")

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        for name in names:
            if name in self._answers:
                continue
            try:
                self._answers[name] = self._with_time_limit(self._look_ups, name.project, partial(self._find, name))
            except SyncError as error:
                self._answers[name] = error.problem
            advance()
        return {name: self._answers[name] for name in names}

    def _find(self, name: TableName, connection: sqlalchemy.Connection) -> Answer:
        platform = self.platform
        inspector: Any = sqlalchemy.inspect(connection)
        urn = platform.urn(name)
        kinds: dict[TableName, str] = {}
        # A recipe that lowers URNs takes any spelling.
        schemas = inspector.get_schema_names()
        for schema in schemas:
            if platform.urn(replace(name, dataset=schema)) == urn:
                kinds |= _list_schema(inspector, name.project, schema)
        real = name
        if name not in kinds:
            real = next((other for other in kinds if platform.urn(other) == urn), name)
        try:
            # Asked even if it is not listed: MySQL hides what the user may not see, and refuses here.
            columns = inspector.get_columns(real.table, real.dataset)
        except NoSuchTableError:
            if kinds:
                return Missing(nearest(name.table, (other.table for other in kinds)))
            similar = nearest(name.dataset, schemas)
            return Missing(similar and f"{similar}.{name.table}")
        kind = kinds.get(real)
        if not kind:
            message = f"{name} is not a table or view that DataHub's source ingests. It may be foreign, or a sequence."
            return Problem("ingestion-incomplete", message, "Remove its sidecar.")
        if setting := platform.excluding_setting(real, kind, self.config):
            return denied(platform.template, name, setting).problem
        comment = inspector.get_table_comment(real.table, real.dataset)["text"] or ""
        return Found(real, kind, tuple(map(_field, columns)), comment)

    def while_advancing(self, work: Callable[[Callable[[], None]], _Result], advance: Callable[[], None]) -> _Result:
        """Do work that has no time limit of its own, and give it up when it stops reporting progress."""
        last_step = time.monotonic()

        def step() -> None:
            nonlocal last_step
            last_step = time.monotonic()
            advance()

        seconds = query_timeout()
        with self._look_ups.attempt():
            future = in_background(partial(work, step))
            while not wait([future], last_step + seconds - time.monotonic()).done:
                if time.monotonic() - last_step >= seconds:
                    raise self._silent(seconds)
        return future.result()

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        def run(connection: sqlalchemy.Connection) -> Sequence[Any]:
            for statement in self.platform.session:
                connection.exec_driver_sql(statement)
            # Or the driver would take a % in a value for a placeholder.
            return tuple(connection.exec_driver_sql(sql, execution_options={"no_parameters": True}).one())

        return self._with_time_limit(self._queries, project, run)


def _list_schema(inspector: Any, database: str, schema: str) -> dict[TableName, str]:
    """Give the kind of each table and view in a schema."""
    kinds = {TableName(database, schema, table): "table" for table in inspector.get_table_names(schema)}
    views = list(inspector.get_view_names(schema))
    with suppress(NotImplementedError):
        views += inspector.get_materialized_view_names(schema)
    return kinds | {TableName(database, schema, view): "view" for view in views}


def _family(kind: Any) -> Literal["number", "boolean", "other"]:
    if isinstance(kind, types.Boolean):
        return "boolean"
    if isinstance(kind, types.REAL | mysql.FLOAT):
        return "other"  # a 4-byte float equals no literal, so it is compared as text
    return "number" if isinstance(kind, types.Integer | types.Numeric | types.Float | mysql.BIT) else "other"


def _field(column: Json) -> Field:
    kind = getattr(column["type"], "data_type", column["type"])  # a domain has its base's type
    # Text may hold a time, and so may a type that SQLAlchemy does not know.
    may_be_time = isinstance(kind, types.Date | types.DateTime | types.String | types.NullType)
    unsupported: tuple[str, ...] = () if may_be_time else ("freshness",)
    if isinstance(kind, postgresql.JSON) and not isinstance(kind, postgresql.JSONB):
        unsupported += ("unique", "relationships")
    return Field(column["name"], column.get("comment") or "", _family(kind), False, type(kind).__name__, unsupported)
