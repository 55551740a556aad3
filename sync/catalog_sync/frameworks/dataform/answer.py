"""Turns Dataform's compiled graph into nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

from catalog_sync.frameworks.dataform.compiling import from_root, settings_file
from catalog_sync.frameworks.dataform.places import Places
from catalog_sync.frameworks.seam import Description, Node, Request
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import ConfigError, Location, Problem
from catalog_sync.model.table import TableName
from catalog_sync.templates.missing import Rendering

_KINDS = ("tables", "operations", "declarations", "assertions", "dataPreparations")
_COMMENT = re.compile(r"(?:--|#).*|/\*[\s\S]*?\*/")
_NOT_A_TABLE = r"(?i)\bCREATE\s+(?:OR\s+REPLACE\s+)?(?:TABLE\s+|AGGREGATE\s+)?(FUNCTION|PROCEDURE|MODEL)\s+"


@dataclass(frozen=True)
class _Action:
    kind: str  # the list of the graph that holds it
    fields: Json
    file: str  # from the project's folder

    @property
    def own_target(self) -> Json:
        """Its target without a release's prefix and suffixes."""
        return dict(self.fields.get("canonicalTarget") or self.fields["target"])


@dataclass(frozen=True)
class DataformAnswer:
    nodes: Sequence[Node]
    target: str
    builds: dict[str, tuple[str, ...]]  # by key: the SQL of a full build, and then of any incremental one
    files: dict[str, str]  # by key: the text that was compiled
    problems: Sequence[Problem] = ()

    def render(self, node: Node, moments: Sequence[datetime], text: str | None = None) -> list[Rendering]:
        if text is not None and text.replace("\r\n", "\n") != self.files[node.key]:
            raise NotUnderstood("only Dataform can compile another version of it", "need Dataform to compile them")
        if not self.builds[node.key]:
            raise NotUnderstood("Dataform gives no SQL for it", "have no SQL that Dataform gives")
        return [Rendering([sql], is_incremental=index > 0) for index, sql in enumerate(self.builds[node.key])]

    def fingerprint(self, node: Node) -> object:
        return self.builds[node.key]


def read_answer(graph: Json, request: Request) -> DataformAnswer:
    try:
        return _read_answer(graph, request)
    except (LookupError, TypeError, AttributeError) as error:
        message = f"Dataform's graph is not in the form that is expected: {error!r}."
        place = Location(from_root(request, settings_file(request)))
        raise ConfigError("framework-failed", message, "Compile it with Dataform 2 or 3.", place) from None


def _read_answer(graph: Json, request: Request) -> DataformAnswer:
    places = Places(request)
    nodes, builds, files = [], {}, {}
    for own_key, action in _keyed(_actions(graph, places, request)).items():
        key = from_root(request, own_key)
        table = _name(action.fields["target"], request)
        builds[key] = _builds(action)
        files[key] = places.text(action.file)
        inputs = [_name(target, request) for target in action.fields.get("dependencyTargets", [])]
        node = Node(
            key,
            table,
            why_no_table=_why_no_table(action),
            is_source=action.kind == "declarations",
            has_sql=bool(builds[key]),
            inputs=tuple(dict.fromkeys(inputs)),
            descriptions=_descriptions(action, places),
            is_unplaced=not action.file.startswith("definitions/"),
        )
        nodes.append(node)
    return DataformAnswer(_with_only_tables_as_inputs(nodes, graph, request), _target(graph), builds, files)


def _actions(graph: Json, places: Places, request: Request) -> list[_Action]:
    actions = []
    for kind in _KINDS:
        for fields in graph.get(kind, []):
            if fields.get("parentAction"):  # an assertion in a table's `config`
                continue
            file = fields.get("fileName", "").replace("\\", "/")
            if not file:  # a declaration in `actions.yaml`
                listed = places.listed_action(fields["target"]["name"], "")
                file = listed[0] if listed else settings_file(request)
            actions.append(_Action(kind, fields, file))
    return actions


def _keyed(actions: list[_Action]) -> dict[str, _Action]:
    """Give each action a key that other actions, variables and releases change as seldom as can be."""
    by_file = defaultdict(list)
    for action in actions:
        by_file[action.file].append(action)
    keyed = {}
    for file, together in sorted(by_file.items()):
        path = PurePosixPath(file)
        names = Counter(action.own_target["name"] for action in together)
        for action in together:
            target = action.own_target
            name = target["name"]
            is_main = len(together) == 1 or (name == path.stem and names[name] == 1)
            if path.suffix in (".sqlx", ".sql") and is_main:
                keyed[file] = action
                continue
            if names[name] > 1:
                name = ".".join(filter(None, [target.get("database"), target.get("schema"), name]))
            keyed[f"{file}#{name.replace('/', '_').replace('#', '_')}"] = action
    return keyed


def _name(target: Json, request: Request) -> TableName:
    return TableName(target.get("database") or request.project, target.get("schema") or request.dataset, target["name"])


def _with_only_tables_as_inputs(nodes: list[Node], graph: Json, request: Request) -> list[Node]:
    """Drop the dependencies that only put actions in order, since they are no tables."""
    no_tables = {_name(fields["target"], request) for fields in graph.get("assertions", [])}
    no_tables.update(_name(fields["target"], request) for fields in graph.get("notebooks", []))
    for fields in graph.get("operations", []):
        if not fields.get("hasOutput") or _routine(fields):
            no_tables.add(_name(fields["target"], request))
    return [replace(node, inputs=tuple(name for name in node.inputs if name not in no_tables)) for node in nodes]


def _routine(operation: Json) -> str:
    """Name the kind of thing that an operation's output is, if it is no table."""
    pattern = rf"{_NOT_A_TABLE}(?:IF\s+NOT\s+EXISTS\s+)?(?:\S*[.`])?{re.escape(operation['target']['name'])}(?![\w.-])"
    created = re.search(pattern, "\n".join(operation.get("queries", [])))
    return created[1].lower() if created else ""


def _why_no_table(action: _Action) -> str:
    if action.fields.get("disabled"):
        return "it is disabled"
    if action.kind == "assertions":
        return "it is an assertion"
    if action.kind != "operations":
        return ""
    if not action.fields.get("hasOutput"):
        return "it is an operation without `hasOutput`"
    routine = _routine(action.fields)
    return f"it creates a {routine}" if routine else ""


def _builds(action: _Action) -> tuple[str, ...]:
    fields = action.fields
    scripts = []
    if fields.get("queries"):
        scripts.append(fields["queries"])
    elif fields.get("query") and action.kind != "dataPreparations":
        scripts.append([*_without_queries(fields.get("preOps", [])), fields["query"]])
        if fields.get("incrementalQuery"):
            scripts.append([*_without_queries(fields.get("incrementalPreOps", [])), fields["incrementalQuery"]])
    # The semicolon has its own line, since a statement may end in a comment.
    texts = ("\n;\n".join(statements) for statements in scripts)
    return tuple(text.replace("\ufeff", "") for text in texts)  # Dataform leaves a file's byte-order mark in its SQL


def _without_queries(pre_operations: list[str]) -> list[str]:
    """Leave out what is empty, and a bare query that stands for doing nothing, which could be taken for the table's."""
    kept = []
    for statement in pre_operations:
        code = _COMMENT.sub("", statement).strip().rstrip(";")
        if code and (";" in code or not re.match(r"(?i)SELECT\b", code)):
            kept.append(statement.rstrip().rstrip(";"))
    return kept


def _descriptions(action: _Action, places: Places) -> tuple[Description, ...]:
    descriptor = action.fields.get("actionDescriptor", {})
    file, start = places.action(action.own_target["name"], action.file)
    descriptions = [places.description(file, start, [], descriptor.get("description", ""))]
    for column in descriptor.get("columns", []):
        if column.get("path"):
            descriptions.append(places.description(file, start, column["path"], column.get("description", "")))
    return tuple(descriptions)


def _target(graph: Json) -> str:
    settings = graph["projectConfig"]
    project = "_".join(filter(None, [settings.get("defaultDatabase"), settings.get("databaseSuffix")]))
    dataset = "_".join(filter(None, [settings.get("defaultSchema"), settings.get("schemaSuffix")]))
    return ".".join(filter(None, [project, dataset]))
