"""Values that pass through something that is not a plain column. `~` marks an origin that could not be followed."""

import pytest

from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.value import shape

# The columns of any other table are unknown.
COLUMNS = {
    "u": "id note email",
    "events": "id events events.email events.kind",
    "copy": "key mail",
    "home": "id place place.city place.street",
    "sales_eu": "id amount vat",
    "sales_us": "amount id",
}


def analyse(sql, **options):
    shapes = {name: shape(columns.split()) for name, columns in COLUMNS.items()}
    script = read_script([sql], "bigquery", TableName("p", "s", "")).configured(**options)
    return script.analyse(lambda name: shapes.get(name.table))


def labels(origins):
    return sorted({f"{origin.table.table}.{origin.column}" for origin in origins})


def made_of(sql, columns, **options):
    row = list(analyse(sql, **options).outputs.values())[-1].row
    lines = []
    for column in columns:
        value = row.at(column)
        unsure = [f"~{label}" for label in labels(value.unsure)]
        lines.append(f"{column}<{'+'.join(labels(value.origins) + unsure)}")
    return " ".join(lines)


def cases(text):
    """Read blocks of lines: some SQL, and on the last line what is expected of it."""
    blocks = [[line.strip() for line in block.splitlines()] for block in text.strip().split("\n\n")]
    return pytest.mark.parametrize(("sql", "expected"), [(" ".join(block[:-1]), block[-1]) for block in blocks])


def check(sql, expected, **options):
    assert made_of(sql, [part.partition("<")[0] for part in expected.split()], **options) == expected


@cases("""
    SELECT e.email FROM `p.s.events`, UNNEST(events) AS e
    email<events.events.email

    SELECT logs.kind FROM p.`s.logs`
    kind<logs.logs.kind

    SELECT logs.kind FROM `p.s`.logs
    kind<logs.kind

    SELECT `p.s.home`.place.city, `s.u`.* FROM `p.s.home`, `s.u`
    city<home.place.city email<u.email

    CREATE TEMP FUNCTION fields(r ANY TYPE) AS (STRUCT(r.id AS a, r.email AS b));
    SELECT fields(u).* FROM u UNION ALL SELECT fields(x).* FROM x
    a<u.id+x.id b<u.email+x.email

    SELECT u.email FROM `p.s.u`
    email<u.email

    SELECT (SELECT MAX(CONCAT(email, c)) FROM UNNEST([id, note]) AS c) AS a FROM u
    a<u.email+u.id+u.note

    SELECT (SELECT MAX(CONCAT(email, c)) FROM UNNEST([id, note]) AS c) AS a FROM x
    a<x.email+x.id+x.note

    SELECT (SELECT MAX(email) FROM UNNEST(JSON_QUERY_ARRAY(note)) AS c) AS a FROM u
    a<u.email

    SELECT ARRAY_TRANSFORM(events, e -> CONCAT(e.kind, id)) AS a, ARRAY_FILTER(events, id -> id.kind = '') AS b
    FROM events AS t
    a<events.events.kind+events.id b.email<events.events.email

    SELECT SUM(id) OVER w AS a, 1 + RANK() OVER v AS b FROM u WINDOW v AS (ORDER BY note), w AS (v)
    a<u.id+u.note b<u.note

    SELECT (SELECT MAX(email) FROM UNNEST([1, 2]), (SELECT COUNT(key) FROM copy)) AS a FROM u
    a<u.email

    SELECT LOWER(email) AS low, CONCAT(low, id) AS a, note AS id, id AS b FROM u
    a<u.email+u.id b<u.id

    SELECT tools.parse(email).* FROM u
    anything<u.email

    SELECT * FROM x UNION ALL BY NAME SELECT * FROM y
    a<x.a+y.a
""")
def test_names_and_scopes(sql, expected):
    check(sql, expected)


@cases("""
    CREATE TEMP FUNCTION f(a ANY TYPE, b STRING) AS (STRUCT(a.city AS town, LOWER(b) AS low));
    SELECT f(place, id).* FROM home
    town<home.place.city low<home.id

    CREATE TEMP FUNCTION pick(a ANY TYPE, b ANY TYPE) AS (a);
    CREATE TEMP FUNCTION g(email STRING) AS (UPPER(pick(email, 1)));
    SELECT CONCAT(g(note), pick(id, email)) AS a, s.pick(id, email) AS b FROM u
    a<u.id+u.note b<u.email+u.id

    CREATE TEMP FUNCTION f(a STRING) RETURNS ARRAY<STRUCT<part STRING>> LANGUAGE js AS 'return [{part: a}]';
    SELECT part, id FROM u, UNNEST(f(email))
    part<u.email id<u.id

    CREATE TEMP FUNCTION f(s STRUCT<a STRING, b STRING>) AS (s.b); SELECT f((id, email)) AS a FROM u
    a<u.email

    CREATE TEMP FUNCTION decode(a ANY TYPE, b ANY TYPE) AS (b); SELECT DECODE(id, email) AS a, note AS decode FROM u
    a<u.email decode<u.note

    CREATE TEMP AGGREGATE FUNCTION f(a STRING, b STRING NOT AGGREGATE) AS (MAX(a)); SELECT f(email, '') AS a FROM u
    a<u.email

    CREATE TEMP FUNCTION f(a STRING) AS (f(a) || f(a)); SELECT f(email) AS a FROM u
    a<u.email
""")
def test_temporary_functions(sql, expected):
    check(sql, expected)


@cases("""
    DECLARE v DEFAULT (SELECT MAX(email) FROM u); SELECT v AS a, UPPER(v) AS b
    a<u.email b<u.email

    DECLARE v, w STRING; SET (v, w) = (SELECT AS STRUCT note, email FROM u); SELECT v, w
    v<u.note w<u.email

    DECLARE v DEFAULT (SELECT MAX(email) FROM u); SET v = (SELECT MAX(note) FROM u); SELECT v
    v<u.note

    DECLARE v DEFAULT (SELECT MAX(email) FROM u); IF v = '' THEN SET v = (SELECT MAX(note) FROM u); END IF; SELECT v
    v<u.email+u.note

    DECLARE email DEFAULT (SELECT MAX(mail) FROM copy); SELECT email FROM u
    email<u.email

    FOR r IN (SELECT email FROM u) DO INSERT t (a) VALUES (r.email); END FOR
    a<u.email

    DECLARE v STRING; LOOP INSERT t (a) VALUES (v); SET v = (SELECT MAX(email) FROM u); END LOOP
    a<u.email

    DECLARE v ARRAY<STRUCT<a STRING, b STRING>>; SET v = ARRAY(SELECT AS STRUCT id, email FROM u);
    SELECT b FROM UNNEST(v)
    b<u.email
""")
def test_variables(sql, expected):
    check(sql, expected)


@cases("""
    INSERT copy SELECT id, email FROM u
    key<u.id mail<u.email

    INSERT home SELECT id, STRUCT(note AS street, email AS other) FROM u
    place.city<u.note place.street<u.email

    MERGE copy USING (SELECT id, email FROM u) ON FALSE WHEN NOT MATCHED THEN INSERT ROW
    key<u.id mail<u.email

    MERGE t USING (SELECT id, email FROM u) ON FALSE WHEN NOT MATCHED THEN INSERT (a, b) ROW
    a<u.id b<u.email

    MERGE copy USING u ON FALSE WHEN NOT MATCHED THEN INSERT VALUES (note, email)
    key<u.note mail<u.email

    UPDATE home AS h SET place.city = u.note, H.place.street = email FROM u WHERE TRUE
    place.city<u.note place.street<u.email

    CREATE TABLE t AS SELECT * FROM home; UPDATE t SET place.city = email FROM u WHERE TRUE
    place.city<home.place.city+u.email place.street<home.place.street

    CREATE TABLE step AS SELECT email AS m FROM u; CREATE TABLE t AS SELECT m AS a FROM step; DROP TABLE step
    a<u.email

    CREATE TABLE step AS SELECT email AS m FROM u; CREATE TABLE t AS SELECT m AS a FROM step
    a<step.m

    CREATE TABLE t AS SELECT email, '' AS a FROM u; UPDATE t SET a = email WHERE TRUE
    a<u.email

    CREATE TABLE t AS SELECT * FROM x; INSERT t (a) SELECT email FROM u
    a<u.email+x.a
""")
def test_statements(sql, expected):
    check(sql, expected)


def test_a_table_that_is_renamed_is_written_under_its_last_name():
    outputs = analyse("CREATE TABLE next AS SELECT id FROM u; ALTER TABLE next RENAME TO t").outputs
    assert [name.table for name in outputs] == ["t"]


@cases("""
    INSERT t SELECT id, email FROM u
    a<~u.email+~u.id

    INSERT t (a) SELECT * FROM x
    a<~x.*

    SELECT UPPER(a) AS a FROM x, y
    a<~x.a+~y.a

    SELECT (SELECT MAX(email) FROM x) AS a FROM u
    a<~u.email+~x.email

    SELECT TRIM(id) AS a FROM (SELECT id FROM u UNION ALL SELECT * FROM x)
    a<u.id+~x.*

    SELECT * FROM x UNION ALL SELECT email FROM u
    a<x.a+~u.email

    SELECT a FROM s.mine((SELECT email FROM u))
    a<~u.email

    SELECT s.f(email).*, s.g(note).* FROM u
    a<~u.email+~u.note

    SELECT LOWER(email) FROM u
    f0_<~u.email

    SELECT s.a FROM (SELECT STRUCT(id AS a) AS s FROM u UNION ALL SELECT place FROM x)
    a<u.id+~x.place
""")
def test_what_cannot_be_followed_is_kept_as_unsure(sql, expected):
    check(sql, expected)


@cases("""
    (SELECT * FROM u) ORDER BY email
    u.email

    SELECT * FROM u UNION ALL SELECT 0, 0, 0 ORDER BY note
    u.note

    SELECT * FROM u ORDER BY 3
    u.email

    SELECT id AS email FROM u GROUP BY email HAVING email > '' QUALIFY email > '' ORDER BY email
    u.id

    IF EXISTS (SELECT 1 FROM u WHERE note = '') THEN SELECT 1; END IF; ASSERT (SELECT MAX(id) FROM u) > 0 AS 'ids'
    u.id u.note

    UPDATE x SET note = '' FROM y WHERE TRUE
    x.note

    EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT email FROM u
    u.email
""")
def test_the_columns_that_count_as_read(sql, expected):
    assert " ".join(labels(origin for origin in analyse(sql).reads if origin.column)) == expected


@pytest.mark.parametrize(
    "sql",
    [
        "EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT email FROM u",
        "CREATE MODEL s.m OPTIONS (model_type = 'kmeans') AS SELECT email FROM u",
        "CREATE PROCEDURE s.p(v STRING) BEGIN SELECT 1; END; CALL s.p((SELECT MAX(email) FROM u))",
    ],
)
def test_what_goes_into_no_table_is_noted(sql):
    analysis = analyse(sql)
    assert labels(analysis.escaped) == labels(analysis.unfollowed) == ["u.email"]


def test_a_wildcard_is_a_union_by_name():
    tables = [TableName("p", "s", name) for name in ("sales_eu", "sales_us")]
    expected = "amount<sales_eu.amount+sales_us.amount vat<sales_eu.vat"
    check("SELECT * FROM `s.sales_*`", expected, matches=lambda name, suffixes: tables)
