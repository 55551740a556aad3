"""Changes one column of a model's input at random."""

import re
from copy import deepcopy
from dataclasses import dataclass
from random import Random

from judge.corpus import Model
from judge.schemas import walk

SCALARS = "INT64 FLOAT64 NUMERIC BIGNUMERIC BOOL STRING BYTES DATE DATETIME TIME TIMESTAMP INTERVAL JSON GEOGRAPHY"
_NAMED_SHARE = 0.75  # of mutations that are aimed at a name in the reader's SQL
_NEW_NAME = "brand_new"


@dataclass
class Mutation:
    model: Model
    kind: str
    table: str
    column: str  # dotted, as it was named before
    schema: list  # the table's, afterwards
    detail: str = ""
    new_name: str = ""  # dotted, after a rename

    def __str__(self):
        return f"{self.kind} {self.table}:{self.column} {self.detail}".rstrip()


def mutate(model, kinds, seed):
    """Make one mutation, which depends only on the model's path and the seed."""
    random = Random(f"{seed} {model.path}")
    kind = random.choice(kinds)
    table = random.choice(sorted(model.schemas))
    schema = deepcopy(model.schemas[table])
    columns = dict(walk(schema))
    words = set(re.findall(r"\b[a-z_]\w*", re.sub(r"--.*|'[^'\n]*'", "", model.sql.lower())))

    def siblings(name):
        parent = name.rpartition(".")[0]
        return columns[parent]["fields"] if parent else schema

    if kind == "retype":
        names = [name for name, column in columns.items() if column["type"] != "STRUCT"]
    elif kind == "add":
        names = [name for name in columns if "." not in name] if random.random() < 0.75 else list(columns)
    else:
        names = [name for name in columns if len(siblings(name)) > 1]
    if not names:
        return None
    named = [name for name in names if words.issuperset(name.split("."))]
    name = random.choice(named if named and random.random() < _NAMED_SHARE else names)
    mutation = Mutation(model, kind, table, name, schema)
    _apply(mutation, columns[name], siblings(name), random)
    return mutation


def _apply(mutation, column, siblings, random):
    place = siblings.index(column)
    if mutation.kind == "drop":
        del siblings[place]
    elif mutation.kind == "rename":
        column["name"] += "_renamed"
        mutation.new_name = f"{mutation.column}_renamed"
    elif mutation.kind == "reorder":
        other = random.choice([index for index in range(len(siblings)) if index != place])
        mutation.detail = f"swapped with {siblings[other]['name']}"
        siblings[place], siblings[other] = siblings[other], column
    elif mutation.kind == "add":
        taken = {sibling["name"].lower() for sibling in siblings}
        rivals = sorted(_other_names(mutation.model) - taken)
        added = {"name": random.choice(rivals) if rivals and random.random() < 0.5 else _NEW_NAME, "type": "STRING"}
        siblings.insert(random.choice([place, len(siblings)]), added)
        mutation.column = f"{mutation.column.rpartition('.')[0]}.{added['name']}".removeprefix(".")
        mutation.detail = f"STRING, at place {siblings.index(added) + 1} of {len(siblings)}"
    else:
        new_type = random.choice([kind for kind in SCALARS.split() if kind != column["type"]])
        mutation.detail = f"from {column['type']} to {new_type}"
        column["type"] = new_type


def _other_names(model):
    """List the names that a new column could collide with: aliases, and the columns that the reader names."""
    sql = re.sub(r"--.*", "", model.sql.lower())
    columns = {column["name"].lower() for schema in model.schemas.values() for column in schema}
    aliases = set(re.findall(r"\bas\s+([a-z_]\w*)\b(?!\s*[()<])", sql))
    return aliases | columns.intersection(re.findall(r"\w+", sql))
