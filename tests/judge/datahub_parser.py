"""Answers each line of its input with the column edges that DataHub's own SQL parser finds."""

import json
import logging
import sys

from datahub.sql_parsing.schema_resolver import SchemaResolver
from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage
from datahub.sql_parsing.sqlglot_utils import parse_statements_and_pick
from sqlglot.errors import SqlglotError


def edges(sql, project, tables):
    """`tables` gives the types of the top-level columns, which are all that DataHub's resolver keeps of a schema."""
    resolver = SchemaResolver(platform="bigquery")
    names = {f"urn:li:dataset:(urn:li:dataPlatform:bigquery,{name},PROD)": name for name in tables}
    for urn, name in names.items():
        resolver.add_raw_schema_info(urn, tables[name])
    try:
        query = parse_statements_and_pick(sql, "bigquery")  # as its dbt source does, to get past temporary functions
    except SqlglotError as error:
        return {"edges": [], "error": type(error).__name__}
    result = sqlglot_lineage(query, resolver, default_db=project)
    found = set()
    for lineage in result.column_lineage or ():
        for source in lineage.upstreams:
            found.add((lineage.downstream.column.lower(), names.get(source.table, source.table), source.column.lower()))
    error = result.debug_info.error
    return {"edges": sorted(found), "error": error and type(error).__name__}


logging.disable()
for line in sys.stdin:
    print(json.dumps(edges(**json.loads(line))), flush=True)
