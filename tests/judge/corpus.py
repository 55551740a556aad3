"""Gathers the real models that ZetaSQL accepts, each with the schemas of its inputs."""

import re
from dataclasses import dataclass
from functools import cache

from jinja2 import TemplateError

_DOTTED_CALL = re.compile(r"(?<![\w.`-])(SAFE\.)?((?:`[\w.-]+`|\w+)(?:\.(?:`[\w.-]+`|\w+))*)(?=\s*\()", re.IGNORECASE)
_REASONS = {
    "No schema": "An input has no schema in the repository",
    "Template": "Its template needs values",
    "Function not found|Table-valued function not found": "It calls a function that ZetaSQL lacks",
    "Syntax error|Statement not supported|The file is not": "It is a script, or has syntax that ZetaSQL lacks",
    "Unrecognized name|Field name|Name .* not found|Column .* not": "It names a column that the schema lacks",
    "The judge": "The judge cannot trace it",
}


class LeftOut(Exception):
    @property
    def kind(self):
        kinds = (kind for pattern, kind in _REASONS.items() if re.match(pattern, str(self)))
        return next(kinds, "ZetaSQL refuses it for another reason, such as a type")


@dataclass
class Model:
    repository: str
    path: str
    project: str
    sql: str
    spellings: dict  # the full name of each table, by the name that the SQL uses
    schemas: dict  # by full name
    zetasql_sql: str  # with undotted names for stored functions
    functions: list  # their files, each after those that it calls

    def judged(self, zetasql, changed_schemas=None):
        """Ask for the model's `columns` and `edges`, or else the `error` that refuses it."""
        schemas = self.schemas | (changed_schemas or {})
        tables = {spelling: schemas[name] for spelling, name in self.spellings.items()}
        return zetasql.ask(ask="analyse", sql=self.zetasql_sql, tables=tables, functions=self.functions)


def full_name(spelling, project):
    return spelling if spelling.count(".") > 1 else f"{project}.{spelling}"


class Corpus:
    def __init__(self, repository, zetasql):
        self._repository, self._zetasql = repository, zetasql
        self._schema = cache(self._find_schema)

    def model(self, path):
        """Return a model, or raise `LeftOut`."""
        repository = self._repository
        project = repository.project(path)
        try:
            sql = repository.sql(path)
        except TemplateError as error:
            raise LeftOut(f"Template: {error}") from None
        functions = {}
        flat = self._with_flat_names(sql, project, functions)
        written = _accepted(self._zetasql.ask(ask="tables", sql=flat))["tables"]
        spellings = {spelling: full_name(spelling, project) for spelling in written}
        schemas = {name: self._schema(name) for name in spellings.values()}
        for name, schema in schemas.items():
            if not schema:
                raise LeftOut(f"No schema for {name}")
        model = Model(repository.name, path, project, sql, spellings, schemas, flat, list(functions.values()))
        _accepted(model.judged(self._zetasql))
        return model

    def _find_schema(self, name):
        if name.count(".") != 2:
            return None
        if path := self._repository.builder(name):
            try:
                return self.model(path).judged(self._zetasql)["columns"]
            except LeftOut:
                return None
        return self._repository.schema(name)

    def _with_flat_names(self, sql, project, functions):
        """Give each stored function a name without dots, and add its file to `functions`."""

        def flat(match):
            name = match[2].replace("`", "")
            name = name if name.startswith("mozfun.") else full_name(name, project)
            if not (path := self._repository.function_path(name)):
                return match[0]
            if path not in functions:
                functions[path] = ""  # the file names its own function
                text = self._with_flat_names(self._repository.text(path), name.partition(".")[0], functions)
                del functions[path]
                functions[path] = text
            return (match[1] or "") + re.sub(r"\W", "_", name)

        return _DOTTED_CALL.sub(flat, sql)


def _accepted(answer):
    if "error" in answer:
        raise LeftOut(answer["error"])
    return answer
