"""Analyses a script against the schemas of its tables."""

import re

from judge.zeta.service import Refused, Service, messages
from judge.zeta.tree import Node, as_type

_PSEUDO_COLUMNS = {"_PARTITIONTIME": "TIMESTAMP", "_PARTITIONDATE": "DATE", "_TABLE_SUFFIX": "STRING"}
# No file declares the types of query parameters, so they are taken from the ends of their names.
_PARAMETERS = {"date": "DATE", "time": "TIMESTAMP", "timestamp": "TIMESTAMP", "id": "INT64", "size": "INT64"}
_COMMENTS = re.compile(r"(?:\s|;|--[^\n]*+|#[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_DEFINITION = re.compile(r"CREATE\s+(OR\s+REPLACE\s+)?(TEMP\w*\s+)?FUNCTION", re.IGNORECASE)
# BigQuery has these, and ZetaSQL does not.
_NAMES_OF_INT64 = ("INT", "SMALLINT", "INTEGER", "BIGINT", "TINYINT", "BYTEINT")
_BIGQUERY_ONLY = "CREATE TEMP FUNCTION CONTAINS_SUBSTR(a ANY TYPE, b STRING) AS (TO_JSON_STRING(a) = b)"


class Analyser:
    def __init__(self):
        self._service = Service()
        self._language = self._service.language()
        self._stored = {}  # the declarations that each file of functions gives
        self._latest = None  # the request for the latest script
        self._temporary = {}  # its SQL functions

    def table_paths(self, sql):
        """List the tables that a script reads, each as the identifiers that name it."""
        paths, position = set(), 0
        while _rest(sql, position):
            request = messages.ExtractTableNamesFromNextStatementRequest(
                parse_resume_location=_location(sql, position), options=self._language
            )
            response_type = messages.ExtractTableNamesFromNextStatementResponse
            response = self._service.call("ExtractTableNamesFromNextStatement", request, response_type)
            paths.update(tuple(name.table_name_segment) for name in response.table_name)
            position = response.resume_byte_position
        return sorted(paths)

    def statements(self, sql, tables, functions=()):
        """Resolve each statement. `tables` maps a name as it is written, without backticks, to its columns."""
        request = self._request(sql)
        for path in self.table_paths(sql):
            if ".".join(path) in tables:
                _add_table(request.simple_catalog, path, tables[".".join(path)])
        declared = {}
        for text in (_BIGQUERY_ONLY, *functions):
            if text not in self._stored:
                self._stored[text] = self._declarations(text, declared)
            declared |= self._stored[text]
        statements = list(self._resolve(request, sql, declared))
        self._latest = request
        self._temporary = {
            statement.name_path[-1].lower(): statement
            for statement in statements
            if statement.kind == "CreateFunctionStmt" and statement.language.upper() == "SQL"
        }
        return statements

    def body_of(self, name, types):
        """Give the argument names and the resolved body of a SQL function that the latest script defines."""
        if not (function := self._temporary.get(name)):
            return [], None
        names = [argument.lower() for argument in function.argument_name_list]
        request = messages.AnalyzeRequest(
            options=self._latest.options, simple_catalog=self._latest.simple_catalog, sql_expression=function.code
        )
        for argument, kind in zip(names, types, strict=True):
            request.options.expression_columns.add(name=argument, type=kind)
        try:
            return names, Node(self._service.call("Analyze", request, messages.AnalyzeResponse).resolved_expression)
        except Refused as error:
            raise Refused(f"The judge cannot trace the function {name}: {error}") from None

    def _declarations(self, text, known):
        declared = dict(known)
        for _ in self._resolve(self._request(text), text, declared, only_functions=True):
            pass
        return {name: function for name, function in declared.items() if function is not known.get(name)}

    def _resolve(self, request, sql, declared, only_functions=False):
        """Yield each statement, and add the functions that it defines to `declared`."""
        position = 0
        while rest := _rest(sql, position):
            if only_functions and not _DEFINITION.match(rest):  # the function's tests follow it
                return
            request.simple_catalog.ClearField("custom_function")
            for function in declared.values():
                request.simple_catalog.custom_function.add(**function)
            request.parse_resume_location.MergeFrom(type(request.parse_resume_location)(**_location(sql, position)))
            response = self._service.call("Analyze", request, messages.AnalyzeResponse)
            position = response.resume_byte_position
            statement = Node(response.resolved_statement)
            if statement.kind == "CreateFunctionStmt":
                declared[statement.name_path[-1].lower()] = _declaration(statement)
            yield statement

    def _request(self, sql):
        request = messages.AnalyzeRequest()
        request.options.language_options.CopyFrom(self._language)
        request.options.prune_unused_columns = True
        request.options.error_message_mode = "ERROR_MESSAGE_ONE_LINE"
        request.options.default_timezone = "UTC"
        for name in sorted({name.lower() for name in re.findall(r"@(\w+)", sql)}):
            kind = _PARAMETERS.get(name.rpartition("_")[2], "STRING")
            request.options.query_parameters.add(name=name, type=as_type({"type": kind}))
        request.simple_catalog.name = "root"
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self._language)
        for alias in _NAMES_OF_INT64:
            request.simple_catalog.named_type.add(name=alias, type=as_type({"type": "INT64"}))
        return request


def _rest(sql, position):
    rest = sql.encode()[position:].decode()
    return rest[_COMMENTS.match(rest).end() :]


def _location(sql, position):
    return {"input": sql, "byte_position": position, "allow_resume": True}


def _add_table(catalog, path, columns):
    for name in path[:-1]:
        existing = [child for child in catalog.catalog if child.name.lower() == name.lower()]
        catalog = existing[0] if existing else catalog.catalog.add(name=name)
    table = catalog.table.add(name=".".join(path), name_in_catalog=path[-1])
    for column in columns:
        table.column.add(name=column["name"], type=as_type(column), is_writable_column=True)
    for name, kind in _PSEUDO_COLUMNS.items():
        table.column.add(name=name, type=as_type({"type": kind}), is_pseudo_column=True)


def _declaration(statement):
    function = {"name_path": statement.name_path[-1:], "mode": "SCALAR", "signature": [statement.signature]}
    function["options"] = {"supports_safe_error_mode": True}
    if statement.language.upper() != "SQL" or statement.function_expression:
        return function | {"group": "Defined"}
    # The body of a function with an ANY TYPE argument is resolved at each call.
    return function | {
        "group": "Templated_SQL_Function",
        "parse_resume_location": _location(statement.code, 0),
        "templated_sql_function_argument_name": statement.argument_name_list,
    }
