"""The first trial: the column edges of catalog-sync and of DataHub's parser, against ZetaSQL's."""

from collections import Counter, defaultdict
from functools import cache

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.value import Value, shape
from judge.figures import share, table
from judge.schemas import ancestry, type_sql
from judge.scoring import Truth


def run(models, zetasql, datahub, note):
    tallies = defaultdict(Counter)
    for model in models:
        truth = Truth(model, model.judged(zetasql))
        edges, unsure, error = product_edges(model, truth)
        score = truth.score(edges)
        silent = [edge for edge in score.missed if not (error or _is_warned_of(edge, unsure))]
        warned = sorted(set(score.missed) - set(silent))
        faults = {"wrong": score.wrong, "coarse": score.coarse, "missed in silence": silent, "missed, warned": warned}
        for kind, found in faults.items():
            if found:
                examples = [f"{output} <- {name}:{column}" for output, name, column in found[:3]]
                note(f"edges, {len(found)} {kind}", model.path, *filter(None, [error]), *examples)
        _count(tallies["catalog-sync"], score, error)
        _count(tallies["catalog-sync, top level"], truth.score_top_level(edges), error)
        tallies["catalog-sync"]["silent"] += len(silent)
        if datahub:
            edges, error = datahub_edges(model, datahub)
            _count(tallies["DataHub"], truth.score(_at_every_depth(edges, truth)), error)
            _count(tallies["DataHub, top level"], truth.score_top_level(edges), error)
    return _figures(tallies)


def product_edges(model, truth):
    """Give the edges that would be published, those that a run would warn that it may lack, and any refusal."""

    @cache
    def shapes(name):
        columns = truth.columns.get(_dotted(name))
        return shape(columns) if columns else None

    try:
        analysis = read_script([model.sql], "bigquery", TableName(model.project, "judge", "reader")).analyse(shapes)
    except NotUnderstood as error:
        return set(), set(), f"not understood: {error}"
    edges, unsure = set(), set()
    for output in truth.outputs:
        value = analysis.outputs[None].row.at(output) or Value()
        for origin in value.origins:
            name = _dotted(origin.table)
            whole_row = (column for column in truth.columns.get(name, ()) if "." not in column)
            edges.update((output, name, column) for column in ([origin.column] if origin.column else whole_row))
        unsure.update((output, _dotted(origin.table), origin.plain.column) for origin in value.unsure)
    return edges, unsure, None


def datahub_edges(model, datahub):
    tables = {name: {column["name"]: type_sql(column) for column in schema} for name, schema in model.schemas.items()}
    answer = datahub.ask(sql=model.sql, project=model.project, tables=tables)
    return set(map(tuple, answer["edges"])), answer["error"]


def _at_every_depth(edges, truth):
    """Let an edge into a struct stand for each of its fields that it is true of, since DataHub names no such field."""
    sources = defaultdict(set)
    for output, name, column in edges:
        sources[output, name].add(column)
    nested = set()
    for output, name, column in truth.required:
        if "." in output and not sources[output.partition(".")[0], name].isdisjoint(ancestry(column)):
            nested.add((output, name, column))
    return edges | nested


def _dotted(name):
    return f"{name.project}.{name.dataset}.{name.table}"


def _is_warned_of(edge, unsure):
    output, name, column = edge
    return any((output, name, holder) in unsure for holder in ("", *ancestry(column)))


def _count(tally, score, error):
    tally.update(models=1, refused=int(bool(error)), exact=int(not (score.missed or score.wrong or score.coarse)))
    tally.update(required=score.required, missed=len(score.missed), wrong=len(score.wrong), coarse=len(score.coarse))


def _figures(tallies):
    measures = {
        "Edges found": lambda tally: share(tally["required"] - tally["missed"], tally["required"]),
        "Edges missed with no warning": lambda tally: tally.get("silent", ""),
        "Wrong edges": lambda tally: tally["wrong"],
        "Edges from a whole struct where only some fields are used": lambda tally: tally["coarse"],
        "Models with every edge right": lambda tally: share(tally["exact"], tally["models"]),
        "Models that the parser refuses": lambda tally: tally["refused"],
    }
    rows = [[label, *map(measure, tallies.values())] for label, measure in measures.items()]
    return table(["Column edges", *tallies], rows)
