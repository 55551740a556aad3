"""BigQuery's query syntax. `=` is a copy, `<` is made from, `?` has no name, and `...` stands for unknown columns."""

import pytest

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.value import shape

# The columns of any other table are unknown.
COLUMNS = {
    "o": "id day amount",
    "r": "why id",
    "n": "id tags items items.sku items.parts items.parts.code",
}


def analyse(sql, dialect="bigquery"):
    shapes = {name: shape(columns.split()) for name, columns in COLUMNS.items()}
    return read_script([sql], dialect, TableName("p", "s", "")).analyse(lambda name: shapes.get(name.table))


def output(sql, dialect="bigquery"):
    (only,) = analyse(sql, dialect).outputs.values()
    return only


def described(name, value):
    origins = "+".join(sorted(f"{origin.table.table}.{origin.column}" for origin in value.origins))
    return f"{name or '?'}{'=' if len(value.copied) == 1 else '<'}{origins}"


def columns(sql, dialect="bigquery"):
    row = output(sql, dialect).row
    known = [described(field.name, field) for field in (row.fields or {}).values()]
    return " ".join(known + ["..."] * (not row.is_closed))


def cases(text):
    """Read pairs of lines: some SQL, and what is expected of it."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return pytest.mark.parametrize(("sql", "expected"), list(zip(lines[::2], lines[1::2], strict=True)))


@cases("""
    FROM o |> SET amount = amount + id, day = day > 1 AND id > 2
        id=o.id day<o.day+o.id amount<o.amount+o.id
    FROM x |> SELECT id, amount, tax |> SET amount = amount + tax
        id=x.id amount<x.amount+x.tax tax=x.tax
    FROM o |> DROP day, id
        amount=o.amount
    FROM o |> RENAME id AS day, day id
        day=o.id id=o.day amount=o.amount
    FROM x |> RENAME amount AS total
        total=x.amount ...
    FROM o AS t |> SET id = day |> DROP amount |> SELECT id, t.id AS old, t.amount
        id=o.day old=o.id amount=o.amount
    FROM o |> EXTEND SUM(amount) OVER w AS total WINDOW w AS () |> WINDOW RANK() OVER (ORDER BY day) AS n |> DROP id
        day=o.day amount=o.amount total<o.amount n<o.day
    FROM o |> WHERE id > 1 |> ORDER BY day DESC |> LIMIT @n |> DISTINCT |> TABLESAMPLE SYSTEM (1 PERCENT) |> SELECT o.id
        id=o.id
    SELECT id AS a, day AS id FROM o |> SELECT id
        id=o.day
    SELECT id AS a FROM o |> EXTEND a + 1 AS b
        a=o.id b<o.id
    SELECT id FROM o UNION ALL SELECT why FROM r |> RENAME id AS a
        a<o.id+r.why
    FROM o |> AGGREGATE SUM(amount) AS total DESC, COUNT(*) GROUP AND ORDER BY day, id + 1 AS next ASC NULLS LAST
        day=o.day next<o.id total<o.amount ?<
    FROM o |> AGGREGATE SUM(amount) total GROUP BY GROUPING SETS ((id, day), ROLLUP (day), ())
        id=o.id day=o.day total<o.amount
    FROM o |> AGGREGATE GROUP BY day
        day=o.day
    FROM o |> SELECT id AS k |> AS t |> LEFT JOIN r ON r.id = t.k |> SELECT t.k, r.*
        k=o.id why=r.why id=r.id
    FROM o |> SELECT day, id |> FULL JOIN r USING (id)
        id<o.id+r.id day=o.day why=r.why
    FROM n |> JOIN n.items AS i |> CROSS JOIN UNNEST(tags) AS tag |> SELECT i.sku, tag
        sku=n.items.sku tag<n.tags
    FROM r |> UNION ALL (SELECT day, id FROM o), (FROM x |> SELECT a, b)
        why<o.day+r.why+x.a id<o.id+r.id+x.b
    FROM r |> INNER UNION ALL BY NAME (FROM o)
        id<o.id+r.id
    FROM r |> EXCEPT DISTINCT (SELECT day, id FROM o) |> INTERSECT DISTINCT BY NAME ON (id) (FROM o)
        id<r.id
    FROM o |> WITH r AS (SELECT a AS id, b FROM x), |> JOIN r USING (id) |> SELECT b
        b=x.b
    FROM o |> SELECT day, amount |> PIVOT (SUM(amount) FOR day IN ('a')) AS t |> SELECT t.a
        a<o.amount+o.day
    FROM o |> UNPIVOT (v FOR k IN (day, amount))
        id=o.id v<o.amount+o.day k<
    FROM o |> CALL GAP_FILL('day', INTERVAL 1 DAY, value_columns => [('amount', 'locf')]) AS g |> SELECT g.amount
        amount<o.amount
    FROM o |> CALL s.mine(1) |> SELECT id
        id<
    FROM o |> MATCH_RECOGNIZE (ORDER BY day MEASURES MAX(amount) AS m PATTERN (a+) DEFINE a AS TRUE)
        m<o.amount
    WITH a AS (FROM o |> DROP id), b AS (FROM r) FROM a |> CROSS JOIN b |> DROP day
        amount=o.amount why=r.why id=r.id
    CREATE TABLE s.t PARTITION BY day AS WITH a AS (FROM o) (SELECT * FROM a) |> DROP id
        day=o.day amount=o.amount
    INSERT s.t (a, b) FROM o |> DROP id
        a=o.day b=o.amount ...
    SELECT (FROM r |> WHERE r.id = o.id |> AGGREGATE MAX(why)) AS w, t.* FROM o, (FROM x |> SELECT a) AS t
        w<r.why a=x.a
    SELECT ARRAY(FROM UNNEST(items) |> SELECT AS STRUCT sku AS a)[0].a, id IN (FROM x) AS b FROM n
        a<n.items.sku b<n.id+x.
""")
def test_pipe_operators(sql, expected):
    assert columns(sql) == expected


@cases("""
    SELECT id, day FROM o UNION ALL BY NAME SELECT why AS day, id FROM r
        id<o.id+r.id day<o.day+r.why
    SELECT id, day FROM o UNION DISTINCT STRICT CORRESPONDING SELECT why AS day, id FROM r
        id<o.id+r.id day<o.day+r.why
    SELECT * FROM o UNION ALL CORRESPONDING SELECT * FROM r
        id<o.id+r.id
    SELECT * FROM o INNER UNION ALL BY NAME SELECT * FROM r
        id<o.id+r.id
    SELECT * FROM r LEFT UNION ALL BY NAME SELECT * FROM o
        why<r.why id<o.id+r.id
    SELECT * FROM r LEFT OUTER UNION ALL CORRESPONDING SELECT * FROM o
        why<r.why id<o.id+r.id
    SELECT * FROM r OUTER UNION ALL BY NAME SELECT * FROM o
        why<r.why id<o.id+r.id day<o.day amount<o.amount
    SELECT * FROM r FULL OUTER UNION ALL BY NAME ON (day, id) SELECT * FROM o
        day<o.day id<o.id+r.id
    SELECT * FROM x UNION ALL CORRESPONDING BY (id) SELECT * FROM o
        id<o.id+x.id
    SELECT * FROM r FULL EXCEPT DISTINCT BY NAME SELECT id, day FROM o
        why<r.why id<r.id day<
    SELECT * FROM r INTERSECT DISTINCT CORRESPONDING SELECT * FROM o
        id<r.id
    SELECT * FROM r INNER UNION ALL BY NAME SELECT * FROM x
        ...
    SELECT * FROM r LEFT UNION ALL BY NAME SELECT * FROM x
        why<r.why+x.why id<r.id+x.id
    SELECT * FROM r FULL UNION ALL BY NAME SELECT * FROM x
        why<r.why+x.why id<r.id+x.id ...
    SELECT id, why FROM r UNION ALL SELECT why, id FROM r
        id<r.id+r.why why<r.id+r.why
    (SELECT why FROM r) FULL OUTER UNION ALL BY NAME (SELECT day FROM o)
        why<r.why day<o.day
    (SELECT why FROM r) LEFT UNION ALL BY NAME SELECT id AS why, day FROM o
        why<o.id+r.why
    SELECT * FROM r UNION ALL SELECT * FROM o
        why<r.why id<r.id
    SELECT a, b, c FROM x UNION ALL SELECT id, id, day FROM o
        a<o.id+x.a b<o.id+x.b c<o.day+x.c
""")
def test_set_operations(sql, expected):
    assert columns(sql) == expected


@cases("""
    SELECT * FROM GAP_FILL(TABLE s.x, ts_column => 'day', bucket_width => 1, value_columns => [('amount', 'locf')])
        day<x.day amount<x.amount
    SELECT * FROM GAP_FILL((SELECT * FROM o), 'day', 1, ['id'], [('amount', 'locf')])
        day<o.day id<o.id amount<o.amount
    SELECT * FROM GAP_FILL(TABLE o, 'day', 1, value_columns => @chosen)
        ...
    SELECT forecast_value, id FROM AI.FORECAST(TABLE o, data_col => 'amount', timestamp_col => 'day')
        forecast_value<o.amount id<
    SELECT forecast_value FROM AI.FORECAST((SELECT day, amount FROM x), data_col => 'amount', timestamp_col => 'day')
        forecast_value<x.amount
    SELECT * FROM APPENDS(TABLE r, NULL, NULL)
        why=r.why id=r.id _CHANGE_TYPE< _CHANGE_TIMESTAMP<
    SELECT id, _CHANGE_TYPE FROM CHANGES(TABLE my-project-1.s.x, NULL, NULL)
        id=x.id _CHANGE_TYPE<
    SELECT * FROM RANGE_SESSIONIZE(TABLE r, 'why', ['id'])
        why=r.why id=r.id session_range<r.why
    SELECT query.id, base.day, distance FROM VECTOR_SEARCH(TABLE o, 'amount', TABLE r, 'why', top_k => 2)
        id=r.id day=o.day distance<o.amount+r.why
    SELECT id, predicted_label FROM ML.PREDICT(MODEL `p.s.m`, (SELECT * FROM o), STRUCT(0.5 AS threshold))
        id=o.id predicted_label<
    SELECT * FROM ML.PREDICT(MODEL s.m, TABLE o)
        ...
    SELECT precision FROM ML.EVALUATE(MODEL s.m, TABLE o)
        precision<
    SELECT id FROM s.gap_fill(TABLE o, 'id', 1, [], [('day', 'locf')])
        id<
    SELECT id FROM `p.s.mine`((SELECT day FROM o), rows_in => TABLE r)
        id<
    SELECT * FROM EXTERNAL_QUERY('eu.db', 'SELECT id FROM orders')
        ...
    SELECT AI.GENERATE(why, connection_id => 'c').result, ML.DISTANCE(id, why) AS d FROM r
        result<r.why d<r.id+r.why
""")
def test_table_functions(sql, expected):
    assert columns(sql) == expected


@cases("""
    SELECT * FROM o PIVOT (SUM(amount) FOR day IN ('a', 2, -1, NULL, 'b c' AS d))
        id=o.id a<o.amount+o.day _2<o.amount+o.day minus_1<o.amount+o.day NULL<o.amount+o.day d<o.amount+o.day
    SELECT * FROM o AS t PIVOT (SUM(t.amount) s, COUNT(*) n FOR day IN ('a', 2))
        id=o.id s_a<o.amount+o.day n_a<o.day s_2<o.amount+o.day n_2<o.day
    SELECT * FROM o PIVOT (SUM(amount) FOR day IN ('b c'))
        id=o.id ?<o.amount+o.day
    SELECT t.*, why FROM r JOIN o UNPIVOT INCLUDE NULLS ((a, b) FOR k IN ((day, amount) AS 'x')) AS t USING (id)
        id=o.id a<o.day b<o.amount k< why=r.why
    SELECT * FROM o MATCH_RECOGNIZE (PARTITION BY id ORDER BY day MEASURES SUM(a.amount) m PATTERN (a) DEFINE a AS TRUE)
        id=o.id m<o.amount
    SELECT * FROM r JOIN o USING (id)
        id=r.id why=r.why day=o.day amount=o.amount
    SELECT * FROM r JOIN (o RIGHT JOIN (SELECT day FROM x) USING (day)) USING (id)
        id=r.id why=r.why day=x.day amount=o.amount
    SELECT * FROM (r JOIN o USING (id)) AS t
        id=r.id why=r.why day=o.day amount=o.amount
    INSERT s.t (a, b, c) SELECT o.id, r.id, why FROM o, r
        a=o.id b=r.id c=r.why ...
    SELECT * EXCEPT (id) REPLACE (why AS day) FROM (SELECT * FROM o, r)
        day=r.why amount=o.amount why=r.why
    SELECT * EXCEPT (items, tags) FROM n, UNNEST(tags) AS tag WITH OFFSET
        id=n.id tag<n.tags offset<
    SELECT * FROM UNNEST(GENERATE_ARRAY(1, 3)) AS k, UNNEST(['a']) AS letter
        k< letter<
    SELECT sku, at_item, tags FROM n, n.items AS i WITH OFFSET AS at_item, n.tags WITH OFFSET
        sku=n.items.sku at_item< tags<n.tags
    SELECT value FROM (SELECT day AS value, amount FROM o), UNNEST(SPLIT(amount)) AS value
        value<o.amount
    SELECT t.* FROM (SELECT AS VALUE STRUCT(id AS a) FROM o) AS t
        a=o.id
    SELECT k, v FROM o, UNNEST([STRUCT(id AS k, day AS v), (amount, NULL)])
        k<o.amount+o.id v<o.day
    SELECT * FROM UNNEST(ARRAY<STRUCT<k INT64, v STRING>>[(1, 'a'), (2, 'b')])
        k< v<
    SELECT IF(id > 0, STRUCT(day AS a, amount AS b), NULL).a, STRUCT<c DATE, d INT64>(day, id).d FROM o
        a<o.day+o.id d<o.id
    SELECT t.a FROM (SELECT NULL AS t UNION ALL SELECT STRUCT(day AS a, amount AS b) FROM o)
        a<o.day
    SELECT (id), s.mine(day) FROM o
        id=o.id ?<o.day
    SELECT WITH(a AS day + 1, unused AS amount, id AS a * 2, id + a) AS w FROM o
        w<o.day
    SELECT (why).UPPER().CONCAT(id) AS a, TRIM(why).(s.mine)() AS b, (id).DATE_TRUNC(why) AS c FROM r
        a<r.id+r.why b<r.why c<r.id
    SELECT WITH AGGREGATION_THRESHOLD OPTIONS (threshold = 5) day, COUNT(*) AS k FROM o GROUP BY ALL
        day=o.day k<
    WITH RECURSIVE t AS (SELECT * FROM u UNION ALL SELECT day, amount, id FROM t), u AS (FROM o) SELECT id FROM t
        id<o.amount+o.day+o.id
    WITH RECURSIVE t AS (FROM r |> UNION ALL (FROM t |> SELECT id, id)) FROM t
        why<r.id+r.why id<r.id
    CREATE TABLE s.t AS FROM o; ALTER TABLE s.t DROP COLUMN day; ALTER TABLE s.t RENAME COLUMN id TO k
        k=o.id amount=o.amount
    CREATE SNAPSHOT TABLE s.t CLONE s.r FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP()
        why=r.why id=r.id
    SELECT ARRAY_AGG(p.s.mine(day) IGNORE NULLS)[0] AS a FROM o
        a<o.day
    SELECT AVG(SUM(amount) GROUP BY day HAVING MAX(id) > 1) AS a, COUNT(id WHERE day > 1) AS b FROM o
        a<o.amount+o.day+o.id b<o.day+o.id
    SELECT ARRAY_AGG(STRUCT(day AS a, SUM(amount) AS b) GROUP BY day)[0].a, COUNT(* WHERE id > 1) AS c FROM o
        a<o.day c<o.id
    SELECT out, returning, a operator, anti.xor FROM x anti
        out=x.out returning=x.returning operator=x.a xor=x.xor
""")
def test_operators_that_reshape_columns(sql, expected):
    assert columns(sql) == expected


@cases("""
    SELECT 1 FROM AI.FORECAST(TABLE o, data_col => 'amount'), APPENDS(TABLE `q.t.x`)
        p.s.o q.t.x
    WITH a AS (FROM x) SELECT 1 FROM ML.PREDICT(MODEL s.m, TABLE a), ML.WEIGHTS(MODEL s.m), s.mine(TABLE r)
        p.s.r p.s.x
    FROM o |> WHERE id IN (FROM r |> SELECT id) |> JOIN x USING (id) |> EXCEPT DISTINCT (FROM y)
        p.s.o p.s.r p.s.x p.s.y
    SELECT (SELECT COUNT(*) FROM t.address.lines) FROM x AS t
        p.s.x
    SELECT 1 FROM x AS shop JOIN `shop.items` AS i USING (id)
        p.s.x p.shop.items
    DECLARE t DEFAULT (SELECT MAX(day) FROM o); SELECT 1 FROM x FOR SYSTEM_TIME AS OF t
        p.s.o p.s.x
    SELECT model m, table t, x.from FROM x
        p.s.x
""")
def test_the_tables_that_a_query_reads(sql, expected):
    assert " ".join(sorted(map(str, output(sql).inputs))) == expected


@pytest.mark.parametrize("operator", ["DROP tax", "RENAME tax AS duty", "UNPIVOT (v FOR k IN (tax))"])
def test_a_column_that_is_taken_out_of_an_unknown_table_is_gone(operator):
    row = output(f"FROM x |> {operator}").row
    assert (row.child("tax"), described("id", row.child("id"))) == (None, "id=x.id")


def test_what_an_unknown_function_is_given_may_affect_any_column():
    assert {origin.column for origin in analyse("SELECT a FROM s.mine((SELECT day FROM o))").unfollowed} == {"day"}


@pytest.mark.parametrize("start", ["INSERT ml.scores (model)", "CREATE TABLE ml.scores (model STRING) AS"])
def test_a_table_in_a_dataset_called_ml_is_not_a_function(start):
    ((name, written),) = analyse(f"{start} SELECT why FROM r").outputs.items()
    assert (str(name), list(written.row.named)) == ("p.ml.scores", ["model"])


def test_postgres_keeps_its_own_rules():
    assert columns("SELECT * FROM r NATURAL JOIN o", "postgres") == "id=r.id why=r.why day=o.day amount=o.amount"
    assert columns("SELECT why FROM r AS why", "postgres") == "why=r.why"


@cases("""
    FROM o |> RECURSIVE UNION ALL (FROM t) AS t
        use the pipe operator `RECURSIVE`, which is not followed
    FROM o |> DESCRIBE
        use the pipe operator `DESCRIBE`, which is not followed
    FROM o |> AGGREGATE COUNT(*) GROUP BY 1
        use a column's number in the GROUP BY of a pipe, which is not followed
    |> SELECT 1
        use a pipe operator that follows no query, which is not followed
    FROM o |> SET id
        have SQL that sqlglot cannot parse
    FROM o |> WHERE id > 1 |>
        use a pipe with no operator, which is not followed
    SELECT * FROM GRAPH_TABLE(s.g MATCH (a) RETURN a.id)
        have SQL that sqlglot cannot parse
    SELECT * FROM a.b.c.d
        name a table with too many parts
    WITH RECURSIVE a AS (FROM b), b AS (FROM a) FROM a
        have tables in a WITH RECURSIVE that read each other
""")
def test_what_is_not_followed_is_refused_with_a_cause(sql, expected):
    with pytest.raises(NotUnderstood) as raised:
        analyse(sql)
    assert raised.value.cause == expected
