"""Which formulas differ between two versions of a query, and how that is shown."""

from random import Random

import duckdb
import pytest
import sqlglot

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.formulas.comparison import FormulaChanges, Version
from queries import SOURCES, random_query, typed, with_a_changed_column

ROWS = "(rows)"


def differences(old, new, *more, dialect="bigquery"):
    """Give each changed formula as `before → after`. `more` are the columns that only a `*` gives."""
    versions = [
        Version(read_script([sql], dialect, TableName("p", "d", "")), lambda analysis: list(analysis.outputs)[-1])
        for sql in (old, new)
    ]
    changes = FormulaChanges(*versions)
    rewrites = {ROWS: changes.of_rows()} | {name: changes.of_column(name) for name in sorted({*changes.names(), *more})}
    return {
        name: "; ".join(f"{part.before} → {part.after}".strip() for part in parts)
        for name, parts in rewrites.items()
        if parts
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_rewrite_that_keeps_the_meaning_is_silent_and_a_changed_column_is_named_alone(seed):
    random = Random(seed)
    for _ in range(50):
        query = random_query(random)
        old, same = typed(query, random), typed(query, random)
        assert differences(old, same) == {}, f"{old}\n\n{same}"
        changed, name = with_a_changed_column(query, random)
        new = typed(changed, random)
        assert list(differences(old, new)) == [name], f"{old}\n\n{new}"


def test_the_generated_rewrites_do_give_the_same_rows():
    random, database = Random(0), duckdb.connect()
    database.execute("CREATE SCHEMA raw")
    for table, columns in dict(SOURCES.values()).items():
        rows = ", ".join(str(tuple(random.randrange(6) for _ in columns)) for _ in range(8))
        database.execute(f"CREATE TABLE {table} AS SELECT * FROM (VALUES {rows}) AS t({', '.join(columns)})")
    for _ in range(25):
        query = random_query(random)
        spellings = (sqlglot.transpile(typed(query, random), "bigquery", "duckdb")[0] for _ in range(2))
        selects = (f"SELECT {', '.join(query.columns)} FROM ({sql}) ORDER BY ALL" for sql in spellings)
        first, second = (database.execute(select).fetchall() for select in selects)
        assert first == second


SAME = {
    "USING or ON": ("SELECT a.x FROM a JOIN b USING (id)", "SELECT a.x FROM b, a WHERE b.id = a.id"),
    "RIGHT or LEFT": ("SELECT a.x FROM a LEFT JOIN b ON a.i = b.i", "SELECT a.x FROM b RIGHT JOIN a ON a.i = b.i"),
    "a qualifier": (
        "SELECT x, y FROM a JOIN b ON i = j WHERE z",
        "SELECT a.x, b.y FROM a JOIN b ON a.i = b.j WHERE b.z",
    ),
    "a filter of an outer join": (
        "SELECT b.x FROM a LEFT JOIN b ON a.i = b.i AND b.ok",
        "WITH c AS (SELECT * FROM b WHERE ok) SELECT c.x FROM a LEFT JOIN c USING (i)",
    ),
    "a filter on a union": (
        "SELECT x FROM (SELECT x, y FROM a UNION ALL SELECT x, y FROM b) WHERE x > y",
        "SELECT x FROM b WHERE x > y UNION ALL SELECT x FROM a WHERE y < x",
    ),
    "HAVING on a key": (
        "SELECT k, SUM(x) s FROM a GROUP BY k HAVING k > 1",
        "SELECT k, SUM(x) s FROM a WHERE k > 1 GROUP BY 1",
    ),
    "QUALIFY": (
        "SELECT x FROM a WHERE TRUE QUALIFY ROW_NUMBER() OVER w = 1 WINDOW w AS (PARTITION BY i, j ORDER BY t)",
        "SELECT x FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY j, i ORDER BY t ASC) n FROM a) WHERE n = 1",
    ),
    "a filter on whole partitions": (
        "SELECT * FROM (SELECT i, RANK() OVER (PARTITION BY i ORDER BY t) r FROM a) WHERE i > 0",
        "SELECT i, RANK() OVER (PARTITION BY i ORDER BY t) r FROM a WHERE i > 0",
    ),
    "DISTINCT or GROUP BY": ("SELECT DISTINCT x, y FROM a", "SELECT y, x, x + 1 AS z, 'a' AS k FROM a GROUP BY ALL"),
    "a star spelt out": ("SELECT * FROM a", "SELECT x, y FROM a"),
    "a column beside a star": ("SELECT * FROM a", "SELECT *, x + 1 AS z FROM a"),
    "an unused CTE": ("WITH c AS (SELECT 1 FROM b WHERE z) SELECT x FROM a ORDER BY x", "SELECT x FROM a"),
    "a new field": (
        "SELECT ARRAY_AGG(STRUCT(x, y)) AS s FROM a",
        "SELECT ARRAY_AGG(STRUCT(y, z, x)) AS s FROM a",
    ),
    "a function or a variable": (
        "SELECT x * 12 AS m FROM a",
        "DECLARE n DEFAULT 12; CREATE TEMP FUNCTION f(v INT64) AS (v * n); SELECT f(x) AS m FROM a",
    ),
    "a temporary table": (
        "SELECT x + 1 AS m FROM a WHERE y",
        "CREATE TEMP TABLE t AS SELECT x + 1 AS m, y FROM a; CREATE TABLE out AS SELECT m FROM t WHERE y",
    ),
    "pipe syntax": (
        "SELECT k, SUM(x) AS s FROM a WHERE y GROUP BY k ORDER BY s LIMIT 3",
        "FROM a |> WHERE y |> AGGREGATE SUM(x) AS s GROUP BY k |> ORDER BY s |> LIMIT 3",
    ),
    "an alias after EXCEPT": (
        "SELECT x, y FROM a EXCEPT DISTINCT SELECT p AS m, q FROM b",
        "SELECT y, x FROM a EXCEPT DISTINCT SELECT q, p AS n FROM b",
    ),
    "an alias in listed rows": (
        "SELECT i AS x FROM (SELECT 1 AS i, 'a' AS j UNION ALL SELECT 2, 'b')",
        "SELECT k AS x FROM (SELECT 'a' AS j, 1 AS k UNION ALL SELECT 'b', 2)",
    ),
    "a new column of a PIVOT": (
        "SELECT * FROM a PIVOT (SUM(v) FOR k IN (1 AS p))",
        "SELECT * FROM a PIVOT (SUM(v) FOR k IN (1 AS p, 2 AS q))",
    ),
    "GROUP BY ALL with no keys": ("SELECT COUNT(*) AS n FROM a", "SELECT COUNT(*) AS n FROM a GROUP BY ALL"),
    "a CTE that is read twice": (
        "WITH c AS (SELECT i, p, x FROM a WHERE ok) SELECT u.x AS ux, v.x AS vx FROM c u JOIN c v ON u.p = v.i",
        "SELECT m.x AS vx, n.x AS ux FROM a m JOIN a n ON m.i = n.p WHERE m.ok AND n.ok",
    ),
}
SPELLINGS = [
    ("x BETWEEN 1 AND 2", "x >= 1 AND 2 >= x"),
    ("x NOT IN (1, 2)", "x != 2 AND x <> 1"),
    ("COUNT(1)", "count(*)"),
    ("CASE x WHEN 1 THEN 'a' WHEN 2 THEN \"a\" END", "IF(x IN (2, 1), 'a', NULL)"),
    ("IF(x IS NULL, y, x)", "IFNULL(x, y)"),
    ("x || y || 'a'", "CONCAT(x, CONCAT(y, 'a'))"),
    ("t + INTERVAL '1' HOUR", "DATETIME_ADD(t, INTERVAL 1 hour)"),
    ("CAST(x AS INTEGER)", "CAST(x AS INT64)"),
    ("DATE(t)", "CAST(t AS DATE)"),
    ("DATETIME(t)", "CAST(t AS DATETIME)"),
    ("TIMESTAMP(t)", "CAST(t AS TIMESTAMP)"),
    ("x * .50", "0.5 * `X`"),
    (
        "LAG(x, 1) OVER (ORDER BY t ROWS 1 PRECEDING)",
        "lag(x) over (order by t rows between 1 preceding and current row)",
    ),
    ("x IS NOT NULL /* a */", "NOT (x IS null -- b\n)"),
]
SAME |= {old: (f"SELECT {old} AS c FROM a", f"SELECT {new} AS c FROM a") for old, new in SPELLINGS}


@pytest.mark.parametrize("name", SAME)
def test_a_refactoring_is_silent(name):
    old, new = SAME[name]
    assert (differences(old, new, "x"), differences(new, old, "x")) == ({}, {})


LONG_CASE = "CASE " + " ".join(f"WHEN code = {number} THEN 'label {number}'" for number in range(30)) + " END"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("years", "years * 12", "years → years * 12"),
        ("'a'", "'A'", "'a' → 'A'"),
        ("x - (y - z)", "x - y - z", "x - (y - z) → x - y - z"),
        ("'a b'", "'a  b'", "'a b' → 'a  b'"),
        (
            "CAST(x AS NUMERIC(9, 2))",
            "CAST(x AS NUMERIC(9, 4))",
            "CAST(x AS NUMERIC(9, 2)) → CAST(x AS NUMERIC(9, 4))",
        ),
        (
            "ARRAY(SELECT v FROM UNNEST(x) v ORDER BY v)",
            "ARRAY(SELECT v FROM UNNEST(x) v ORDER BY v DESC)",
            "[(SELECT x FROM UNNEST(x) ORDER BY x)] → [(SELECT x FROM UNNEST(x) ORDER BY x DESC)]",
        ),
        ("x / 1", "x / 1.0", "x / 1 → x / 1.0"),
        ("JSON_VALUE(j, '$.a')", "JSON_VALUE(j, '$.A')", "JSON_VALUE(j, '$.a') → JSON_VALUE(j, '$.A')"),
        ("CAST(x AS INT64)", "SAFE_CAST(x AS INT64)", "CAST(x AS INT64) → SAFE_CAST(x AS INT64)"),
        ("x[OFFSET(1)]", "x[ORDINAL(1)]", "x[OFFSET(1)] → x[ORDINAL(1)]"),
        ("COUNT(x)", "COUNT(DISTINCT x)", "COUNT(x) → COUNT(DISTINCT x)"),
        ("ARRAY_AGG(x)", "ARRAY_AGG(x IGNORE NULLS)", "ARRAY_AGG(x) → ARRAY_AGG(x IGNORE NULLS)"),
        ("u.f(x)", "v.f(x)", "u.f(x) → v.f(x)"),
        ("x LIKE 'a'", "x NOT LIKE 'a'", "x LIKE 'a' → x NOT LIKE 'a'"),
        (
            "SUM(x) OVER (ORDER BY t)",
            "SUM(x) OVER (ORDER BY t DESC)",
            "SUM(x) OVER (ORDER BY t) → SUM(x) OVER (ORDER BY t DESC)",
        ),
        (
            "(SELECT MAX(v) FROM b WHERE k = 1)",
            "(SELECT MAX(v) FROM b WHERE k = 2)",
            "(SELECT MAX(v) FROM d.b WHERE k = 1) → (SELECT MAX(v) FROM d.b WHERE k = 2)",
        ),
        (
            LONG_CASE,
            LONG_CASE.replace("'label 17'", "'other'"),
            "CASE … WHEN code = 17 THEN 'label 17' … END → CASE … WHEN code = 17 THEN 'other' … END",
        ),
        (LONG_CASE, f"LOWER({LONG_CASE})", "CASE … END → LOWER(…)"),
        ("x IN (1, 2, 3, 4, 5, 6)", "x IN (1, 2, 3, 4, 5, 6, 7)", "x IN (…) → x IN (…, 7)"),
    ],
    ids=lambda text: text[:30],
)
def test_a_changed_expression_is_shown_by_the_part_that_changed(old, new, shown):
    query = "WITH c AS (SELECT {} AS inner_name FROM a) SELECT inner_name AS c FROM c"
    assert differences(query.format(old), query.format(new)) == {"c": shown}


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("FROM a WHERE k = 1", "FROM a WHERE k = 2", "WHERE k = 1 → WHERE k = 2"),
        ("FROM a", "FROM a WHERE k IS NOT NULL", "→ WHERE k IS NOT NULL"),
        ("FROM a", "FROM a, UNNEST(a.items)", "→ FROM UNNEST(items)"),
        ("FROM a GROUP BY x", "FROM a GROUP BY x, k", "GROUP BY x → GROUP BY x, k"),
        ("FROM a ORDER BY k LIMIT 1", "FROM a ORDER BY k DESC LIMIT 1", "ORDER BY k LIMIT 1 → ORDER BY k DESC LIMIT 1"),
        ("FROM a", "FROM a EXCEPT DISTINCT SELECT x FROM b", None),
        (
            "FROM a WHERE ok UNION ALL SELECT x FROM b",
            "FROM a UNION ALL SELECT x FROM b WHERE ok",
            "WHERE a.ok → WHERE b.ok",
        ),
        (
            "FROM (SELECT * FROM a ORDER BY t) a LIMIT 1",
            "FROM (SELECT * FROM a ORDER BY t DESC) a LIMIT 1",
            "ORDER BY t LIMIT 1 → ORDER BY t DESC LIMIT 1",
        ),
        ("FROM a", "FROM (SELECT DISTINCT x FROM a) a", "→ DISTINCT x"),
        ("FROM a", "FROM a TABLESAMPLE SYSTEM (1 PERCENT)", None),
        ("FROM a JOIN b ON a.i = b.i", "FROM a JOIN b ON a.i = b.j", "ON a.i = b.i → ON a.i = j"),
        (
            "FROM a JOIN b USING (i)",
            "FROM a LEFT JOIN b USING (i)",
            "FROM d.b → LEFT JOIN d.b; ON a.i = b.i → LEFT JOIN … ON a.i = b.i",
        ),
        ("FROM a LEFT JOIN b ON a.i = b.i AND b.ok", "FROM a LEFT JOIN b ON a.i = b.i WHERE b.ok", None),
        ("FROM a UNION ALL SELECT x FROM b", "FROM a UNION DISTINCT SELECT x FROM b", None),
        (
            "FROM (SELECT * FROM a QUALIFY RANK() OVER (ORDER BY t) = 1) a WHERE ok",
            "FROM a WHERE ok QUALIFY RANK() OVER (ORDER BY t) = 1",
            "RANK() OVER (ORDER BY t), and then WHERE ok → WHERE ok, and then RANK() OVER (ORDER BY t)",
        ),
    ],
)
def test_what_decides_the_rows_is_the_tables_formula_and_no_columns(old, new, shown):
    found = differences(f"SELECT a.x {old}", f"SELECT a.x {new}")
    assert list(found) == [ROWS] and shown in (None, found[ROWS])


@pytest.mark.parametrize(
    ("query", "old", "new", "expected"),
    [
        (
            "SELECT {}.name AS n FROM o JOIN u b ON o.b = b.i JOIN u s ON o.s = s.i",
            "b",
            "s",
            {"n": "name, from b → name, from s"},
        ),
        (
            "SELECT {}.flag AS f FROM o LEFT JOIN (SELECT i, 1 flag FROM a) a USING (i) "
            "LEFT JOIN (SELECT i, 1 flag FROM b) b USING (i)",
            "a",
            "b",
            {"f": "1, from a → 1, from b"},
        ),
        ("SELECT -x AS n FROM (SELECT y AS {} FROM a)", "x", "z", {"n": "-y → -x"}),
        ("SELECT -y AS x {} FROM a", ", y AS x", "", {"x": "-y UNION y → -y"}),
        ("SELECT x FROM {}, UNNEST(items)", "a", "b", {ROWS: None, "x": "FROM d.a → FROM d.b"}),
        ("SELECT x FROM {} JOIN c ON TRUE", "a", "b", {ROWS: None, "x": "FROM d.a → FROM d.b"}),
        ("SELECT x FROM b JOIN c ON TRUE {}", "", "JOIN a ON TRUE", {ROWS: "→ FROM d.a"}),
        ("SELECT x, 1 AS k FROM {}", "a", "b", {ROWS: "FROM d.a → FROM d.b", "x": "FROM d.a → FROM d.b"}),
        ("SELECT x, y FROM a UNION ALL SELECT x, {} FROM b", "y", "-y", {"y": "a.y UNION b.y → a.y UNION -b.y"}),
        (
            "SELECT * FROM a UNION ALL SELECT * {} FROM b",
            "",
            "REPLACE (-x AS x)",
            {"x": "a.x UNION b.x → a.x UNION -b.x"},
        ),
        ("SELECT STRUCT(x, {} AS y) AS s FROM a", "y", "-y", {"s": "y → -y", "s.y": "y → -y"}),
        ("SELECT * FROM a PIVOT (SUM(v) FOR k IN ({} AS p, 3 AS q))", "1", "2", {"p": None}),
        ("CREATE TEMP FUNCTION f(v INT64) AS (v + {}); SELECT f(x) AS m, y FROM a", "1", "2", {"m": "x + 1 → x + 2"}),
        (
            "CREATE TEMP FUNCTION median(v ANY TYPE) AS (v + {}); SELECT MEDIAN(x) AS m, y FROM a",
            "1",
            "2",
            {"m": "x + 1 → x + 2"},
        ),
        ("CREATE TEMP FUNCTION initcap(v STRING) AS ({}); SELECT initcap(x) AS m FROM a", "v", "''", {"m": "x → ''"}),
        ("SELECT *{}", " FROM a", ", -y AS x FROM b", {ROWS: None, "x": "x → -y", "y": None}),
        ("SELECT x, y FROM a EXCEPT DISTINCT SELECT {} FROM b", "x, y", "y, x", {ROWS: None}),
        (
            "CREATE TABLE out AS SELECT x FROM a; DELETE out WHERE x = {}",
            "1",
            "2",
            {ROWS: "DELETE … WHERE x = 1 → DELETE … WHERE x = 2"},
        ),
        ("INSERT INTO out SELECT x, {} AS y FROM a", "y", "-y", {"y": "y → -y"}),
        (
            "MERGE out t USING a s ON t.i = s.i WHEN NOT MATCHED THEN INSERT (i, y) VALUES (i, {})",
            "y",
            "-y",
            {"y": "y → -y"},
        ),
        ("MERGE out t USING a s ON t.i = s.i WHEN MATCHED {} THEN UPDATE SET y = s.y", "", "AND s.ok", {ROWS: None}),
        (
            "WITH RECURSIVE r AS (SELECT i, 0 depth FROM a UNION ALL SELECT a.i, depth + {} FROM r JOIN a ON p = r.i) "
            "SELECT * FROM r",
            "1",
            "2",
            {"depth": None},
        ),
        ("FROM a |> EXTEND {} AS m |> SELECT x, m", "y", "-y", {"m": "y → -y"}),
    ],
)
def test_a_formula_is_followed_through_every_kind_of_query(query, old, new, expected):
    found = differences(query.format(old), query.format(new))
    assert found == {name: shown or found.get(name) for name, shown in expected.items()}


def test_a_new_side_of_a_union_is_one_change_for_all_the_columns_that_it_copies():
    found = differences("SELECT x, y FROM a", "SELECT x, y FROM a UNION ALL SELECT x, y FROM b")
    assert found["x"] == found["y"] == "FROM d.a → FROM d.a, d.b" and ROWS in found


def test_a_long_text_is_shown_by_the_words_around_the_change():
    steps = " ".join(f"v += {number};" for number in range(90))
    query = f"CREATE TEMP FUNCTION f(v INT64) RETURNS INT64 LANGUAGE js AS '{steps}'; SELECT f(x) AS c FROM a"
    found = differences(query, query.replace("+= 70", "-= 70"))
    assert found == {"c": "… += 69; v += 70; v += … → … += 69; v -= 70; v += …"}


def test_postgres():
    old, new = (
        "SELECT DISTINCT ON (k) x::int AS c FROM a ORDER BY k, t",
        "select distinct on (k) cast(x as int) c from a",
    )
    assert differences(old, f"{new} order by k, t", dialect="postgres") == {}
    assert list(differences(old, f"{new} order by k, t desc", dialect="postgres")) == [ROWS]


def chain(step, length):
    ctes = ", ".join(f"t{number + 1} AS ({step.format(f't{number}')})" for number in range(length))
    return f"WITH t0 AS (SELECT {{}} AS x FROM a), {ctes} SELECT x FROM t{length}"


def test_deep_and_wide_queries():
    deep = chain("SELECT IF(x > 0, x, -x) AS x FROM {}", 150)
    assert differences(deep.format("y"), deep.format("z"))["x"].count("→") == 1
    wide = "SELECT " + " OR ".join(f"x = {number}" for number in range(1500)) + " OR x = {} AS c FROM a"
    assert differences(wide.format("y"), wide.format("z")) == {"c": "… OR x = y → … OR x = z"}


@pytest.mark.slow
def test_a_query_that_doubles_at_each_step_is_refused():
    doubling = chain("SELECT u.x + v.x AS x FROM {0} u, {0} v", 40)
    with pytest.raises(NotUnderstood, match="too large"):
        differences(doubling.format("y"), doubling.format("z"))
