"""The benchmark's tables: generated from a seed, or read from a file of real ones."""

import gzip
import json
import random
import re
from itertools import count, cycle, islice

DATASETS = 64
COLUMNS = 80
WORDS = re.findall(
    r"\w+",
    """account action amount application browser campaign channel client country created currency customer daily device
    duration error event experiment first identifier invoice last locale number order payment period platform price
    product refund region request revenue search session source status subscription total updated user version visit""",
)
TYPES = ("STRING", "STRING", "STRING", "INTEGER", "INTEGER", "FLOAT", "BOOLEAN", "DATE", "TIMESTAMP")
_EXPRESSIONS = (
    "IF(days.is_open, {0}, NULL)",
    "CASE WHEN days.region IN ('EU', 'US') THEN {0} END",
    "FIRST_VALUE({0}) OVER (PARTITION BY days.region ORDER BY days.day)",
)
_MODEL = """\
WITH latest AS (
  SELECT *
  FROM `{source}`
  WHERE _PARTITIONDATE BETWEEN '{{{{ macros.ds_add(ds, -7) }}}}' AND '{{{{ ds }}}}'
  QUALIFY ROW_NUMBER() OVER (PARTITION BY `{key}` ORDER BY _PARTITIONDATE DESC) = 1
)
SELECT
  {selected}
FROM latest
LEFT JOIN raw.days AS days ON days.day = '{{{{ ds }}}}'
"""


def generate(size, width, widest_groups):
    """One in twenty is a view. Unless `widest_groups` is 0, the last has that many structs of 99 commented fields."""
    rng, tables = random.Random(0), []
    for index in range(size - bool(widest_groups)):
        count = min(int(rng.lognormvariate(3.8, 1)) + 3, 2000)
        fields = _fields(rng, max(round(count * width / COLUMNS), 1))
        tables.append(_table(rng, index, fields) | {"is_view": index % 20 == 7})
    groups = [
        {"name": f"group_{index}", "type": "RECORD", "description": _text(rng), "fields": _fields(rng, 99, described=1)}
        for index in range(widest_groups)
    ]
    return [*tables, _table(rng, size - 1, groups) | {"has_comments": True}] if groups else tables


def chained(tables):
    """Move the tables into one dataset, in chains of five: each takes its columns from the one before it."""
    moved = []
    for index, table in enumerate(tables):
        source = {"source": f"warehouse.{moved[-1]['table']}", "fields": moved[-1]["fields"]} if index % 5 else {}
        moved.append(table | {"dataset": "warehouse"} | source)
    return moved


def sql(table):
    """Return a templated model with a CTE, a window and a join, which computes a third of its columns."""
    expressions = cycle(_EXPRESSIONS)
    selected = ",\n  ".join(
        (next(expressions) if index % 3 == 2 and not field.get("fields") else "{0}").format(f"latest.`{field['name']}`")
        + f" AS `{field['name']}`"
        for index, field in enumerate(table["fields"])
    )
    source = table.get("source", f"raw.{table['table']}")
    return _MODEL.format(selected=selected, source=source, key=table["fields"][0]["name"])


def read(file, size):
    """Lines of JSON with `dataset`, `table`, `description` and BigQuery's `fields`. They repeat to reach `size`."""
    with gzip.open(file) as lines:
        real = [json.loads(line) for line in lines]
    random.Random(0).shuffle(real)
    return [
        {
            "dataset": table["dataset"],
            "table": f"{table['table']}_n{index}",
            "description": table["description"] or "",
            "fields": _readable(table["fields"]),
            "is_view": index % 20 == 7,
        }
        for index, table in enumerate(islice(cycle(table for table in real if table["fields"]), size))
    ]


def _readable(fields):
    """Without what DataHub's source cannot read, and a name's second use."""
    unique = {field["name"].lower(): field for field in fields if field["name"].isidentifier()}
    return [
        {**field, "mode": "REPEATED" if field.get("mode") == "REPEATED" else "NULLABLE"}
        | ({"fields": _readable(field["fields"])} if field.get("fields") else {})
        for field in unique.values()
    ]


def columns(fields, prefix=""):
    for field in fields:
        yield prefix + field["name"], field
        yield from columns(field.get("fields", []), f"{prefix}{field['name']}.")


def _table(rng, index, fields):
    dataset = f"area_{index % DATASETS}" + (f"_{index // 2000}" if index >= 2000 else "")
    return {"dataset": dataset, "table": f"{_name(rng)}_n{index}", "description": _text(rng), "fields": fields}


def _fields(rng, size, described=0.8):
    """`size` counts nested ones too."""
    fields, numbers = [], count()
    while size > 0:
        field = {"name": f"{_name(rng)}_{next(numbers)}", "type": rng.choice(TYPES)}
        if rng.random() < described:
            field["description"] = _text(rng)
        if (inner := min(rng.randint(2, 12), size - 1)) and rng.random() < 0.08:
            mode = rng.choice(("NULLABLE", "REPEATED"))
            field |= {"type": "RECORD", "mode": mode, "fields": _fields(rng, inner, described)}
            size -= inner
        fields.append(field)
        size -= 1
    return fields


def _name(rng):
    return "_".join(rng.sample(WORDS, 2))


def _text(rng):
    sentences = (" ".join(rng.choices(WORDS, k=rng.randint(5, 14))).capitalize() + "." for _ in range(3))
    return rng.choice("  \n").join(islice(sentences, rng.randint(1, 3)))
