"""The benchmark's generated tables."""

import random
import re
from itertools import count, cycle, islice

PROJECT = "my-project"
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


def generate(size, width=COLUMNS, datasets=64, chain=5):
    """One in twenty is a view. In each `chain` of tables, all but the first take their columns from the one before."""
    rng, tables = random.Random(0), []
    for index in range(size):
        table = {
            "project": PROJECT,
            "dataset": f"area_{index % datasets}",
            "table": f"{_name(rng)}_n{index}",
            "description": _text(rng),
            "is_view": index % 20 == 7,
        }
        if index % chain:
            table |= {"reads": [short_name(tables[-1])], "fields": tables[-1]["fields"]}
        else:
            count = min(int(rng.lognormvariate(3.8, 1)) + 3, 2000)
            table |= {
                "reads": [f"raw.{table['table']}"],
                "fields": _fields(rng, max(round(count * width / COLUMNS), 1)),
            }
        tables.append(table | {"sql": _sql(table)})
    return tables


def short_name(table):
    return f"{table['dataset']}.{table['table']}"


def full_name(table):
    return f"{table['project']}.{short_name(table)}"


def _sql(table):
    """Return a templated model with a CTE, a window and a join, which computes a third of its columns."""
    expressions = cycle(_EXPRESSIONS)
    selected = ",\n  ".join(
        (next(expressions) if index % 3 == 2 and not field.get("fields") else "{0}").format(f"latest.`{field['name']}`")
        + f" AS `{field['name']}`"
        for index, field in enumerate(table["fields"])
    )
    return _MODEL.format(selected=selected, source=table["reads"][0], key=table["fields"][0]["name"])


def columns(fields, prefix=""):
    for field in fields:
        yield prefix + field["name"], field
        yield from columns(field.get("fields", []), f"{prefix}{field['name']}.")


def _fields(rng, size):
    """`size` counts nested ones too."""
    fields, numbers = [], count()
    while size > 0:
        field = {"name": f"{_name(rng)}_{next(numbers)}", "type": rng.choice(TYPES)}
        if rng.random() < 0.8:
            field["description"] = _text(rng)
        if (inner := min(rng.randint(2, 12), size - 1)) and rng.random() < 0.08:
            mode = rng.choice(("NULLABLE", "REPEATED"))
            field |= {"type": "RECORD", "mode": mode, "fields": _fields(rng, inner)}
            size -= inner
        fields.append(field)
        size -= 1
    return fields


def _name(rng):
    return "_".join(rng.sample(WORDS, 2))


def _text(rng):
    sentences = (" ".join(rng.choices(WORDS, k=rng.randint(5, 14))).capitalize() + "." for _ in range(3))
    return rng.choice("  \n").join(islice(sentences, rng.randint(1, 3)))
