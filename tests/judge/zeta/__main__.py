"""Answers one JSON question for each line of its input."""

import json
import sys

import wasmtime

from judge.zeta.analyser import Analyser
from judge.zeta.service import Refused
from judge.zeta.tracing import Tracer
from judge.zeta.tree import as_column
from judge.zeta.values import leaves


def tables(analyser, sql):
    return {"tables": [".".join(path) for path in analyser.table_paths(sql)]}


def analyse(analyser, sql, tables, functions):
    statements = analyser.statements(sql, tables, functions)
    queries = [statement for statement in statements if statement.kind not in ("CreateFunctionStmt", "AssertStmt")]
    if [query.kind for query in queries] != ["QueryStmt"] or queries[0].is_value_table:
        raise Refused("The file is not one plain query")
    outputs = queries[0].output_column_list
    if len({output.name.lower() for output in outputs}) < len(outputs):
        raise Refused("Duplicate column names in the result")  # ZetaSQL allows them until the result is stored
    tracer = Tracer(analyser.body_of)
    tracer.scan(queries[0].query)
    edges = {}
    for output in outputs:
        for name, value in leaves(output.name.lower(), output.column.type, tracer.column(output.column)):
            edges[name] = {"required": sorted(value.required), "optional": sorted(value.optional - value.required)}
    return {"columns": [as_column(output.name, output.column.type) for output in outputs], "edges": edges}


def main():
    sys.setrecursionlimit(20_000)
    analyser = Analyser()
    for line in sys.stdin:
        question = json.loads(line)
        try:
            answer = {"tables": tables, "analyse": analyse}[question.pop("ask")](analyser, **question)
        except Refused as error:
            answer = {"error": str(error)}
        except wasmtime.Trap:
            answer = {"error": "The judge crashed"}
            analyser = Analyser()
        print(json.dumps(answer), flush=True)


main()
