"""Compares the edges that a parser gives with ZetaSQL's. An edge is an output column, a table and its column."""

from collections import defaultdict
from dataclasses import dataclass, field

from judge.corpus import full_name
from judge.schemas import ancestry, walk


@dataclass
class Score:
    required: int = 0
    given: int = 0
    missed: list = field(default_factory=list)
    wrong: list = field(default_factory=list)
    coarse: list = field(default_factory=list)  # they name a whole struct, of which only some fields are used


class Truth:
    def __init__(self, model, answer):
        self.columns = {table: dict(walk(schema)) for table, schema in model.schemas.items()}
        self.required, self.optional = set(), set()
        self.outputs = set()
        for output, sources in answer["edges"].items():
            if output.startswith("$") or "(" in output:  # it has no name
                continue
            self.outputs.update(ancestry(output))
            for kind, edges in (("required", self.required), ("optional", self.optional)):
                for spelling, column in sources[kind]:
                    edges.add((output, full_name(spelling, model.project), column))
        self.required = self.in_schemas(self.required)

    def in_schemas(self, edges):
        """Keep the edges that could be published: those between columns that a catalog has."""
        return {edge for edge in edges if edge[0] in self.outputs and edge[2] in self.columns.get(edge[1], ())}

    def score(self, edges):
        edges = self.in_schemas(edges)
        allowed, given = defaultdict(set), defaultdict(set)
        for output, table, column in self.required | self.optional:
            for name in ancestry(output):
                allowed[name, table].add(column)
        for output, table, column in edges:
            given[output, table].add(column)
        score = Score(len(self.required), len(edges))
        for output, table, column in sorted(self.required):
            if not self._covers(given[output, table], table, column):
                score.missed.append((output, table, column))
        for output, table, column in sorted(edges):
            if not self._covers(allowed[output, table], table, column):
                is_partly_used = any(name.startswith(f"{column}.") for name in allowed[output, table])
                (score.coarse if is_partly_used else score.wrong).append((output, table, column))
        return score

    def score_top_level(self, edges):
        """Score with each nested field replaced by its top-level column, at both ends."""
        required, given = _top_level(self.required), self.in_schemas(_top_level(edges))
        wrong = given - required - _top_level(self.optional)
        return Score(len(required), len(given), sorted(required - given), sorted(wrong))

    def _covers(self, names, table, column):
        """Tell whether the names include a column, a struct that holds it, or all its fields."""
        if not names.isdisjoint(ancestry(column)):
            return True
        fields = self.columns[table][column].get("fields")
        return bool(fields) and all(self._covers(names, table, f"{column}.{item['name'].lower()}") for item in fields)


def _top_level(edges):
    return {(output.partition(".")[0], table, column.partition(".")[0]) for output, table, column in edges}
