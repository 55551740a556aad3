"""Which SQL comments describe a column."""

import pytest

from catalog_sync.sql.syntax.comments.columns import column_comments


def texts(sql, dialect="bigquery"):
    return column_comments(sql, dialect, lambda table: table.name == "own")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT\n a, -- One\n b /* Two */,\n c, # Three\n d -- Four\nFROM t", "a=One b=Two c=Three d=Four"),
        ("SELECT a -- One\n  , b -- Two\n  , c\nFROM t -- Source", "a=One b=Two"),
        ("SELECT a /* One */, b /* Two */ FROM t", "a=One b=Two"),
        ("SELECT a, b, -- Which\n c FROM t -- Source", ""),
        ("SELECT -- Everything\n a\nFROM t", ""),
        ("-- The model itself\nSELECT a\nFROM t", ""),
        ("SELECT DISTINCT\n '-- no' AS a, -- One\n b IS DISTINCT FROM c AS d -- Two\nFROM t", "a=One d=Two"),
        ("SELECT\n CASE\n WHEN x THEN 1 -- Arm\n END AS a, -- One\n CASE -- Two\n WHEN x THEN 1 END b", "a=One b=Two"),
        ("SELECT\n CASE\n WHEN x THEN 1 -- Arm\n END AS a,\n f(\n x -- Argument\n ) AS b", ""),
        ("SELECT STRUCT(\n x AS a, -- One\n t.b -- Two\n) AS s -- Three\nFROM t", "s=Three s.a=One s.b=Two"),
        ("SELECT STRUCT(\n a, -- One\n b) AS s -- Which\nFROM t", "s.a=One"),
        ("SELECT ARRAY(SELECT AS STRUCT\n a -- One\n FROM u) AS s FROM t", "s.a=One"),
        ("SELECT ARRAY_AGG(STRUCT(\n a -- One\n) ORDER BY a) AS s FROM t", "s.a=One"),
        ("CREATE TABLE d.own (\n a INT64, -- One\n s ARRAY<STRUCT<\n  b INT64 -- Two\n >>\n)", "a=One s.b=Two"),
        ("CREATE TABLE d.own (\n a INT64 OPTIONS(description='Has'), -- One\n b INT64 -- Two\n)", "b=Two"),
        ("CREATE TABLE d.other AS SELECT a -- No\nFROM t; CREATE VIEW d.own AS SELECT a FROM t", ""),
        ("CREATE TEMP TABLE w AS SELECT a -- One\nFROM t; INSERT d.own (b) SELECT a FROM w", "b=One"),
        ("INSERT d.own SELECT a -- One\nFROM t", ""),
        ("WITH final AS (SELECT x AS a, -- One\n b -- Two\n FROM t) SELECT * FROM final", "a=One b=Two"),
        ("WITH w AS (SELECT a -- One\n FROM t) SELECT v.a AS b, a + 1 AS a, u.a AS c FROM w v, u", "b=One"),
        ("WITH w AS (SELECT a, -- One\n b -- Two\n FROM t) SELECT * EXCEPT (a) REPLACE (b * 2 AS b) FROM w", ""),
        ("SELECT a -- Outer\nFROM (SELECT a -- Inner\n FROM t)", "a=Outer"),
        ("WITH w AS (SELECT k -- Right\n FROM t) SELECT k FROM u LEFT JOIN w USING (k)", ""),
        ("WITH w AS (SELECT a -- One\n FROM t) SELECT a FROM u", ""),
        ("SELECT a, -- One\n b FROM t UNION ALL SELECT a,\n b -- Second\nFROM u", "a=One"),
        ("SELECT a, -- Web\n NULL AS b -- Unknown\nFROM t UNION ALL SELECT a, -- App\n b FROM u", ""),
        ("FROM t\n|> EXTEND x + 1 AS a -- One\n|> WHERE a > 1", "a=One"),
    ],
)
def test_a_comment_goes_to_its_own_column(sql, expected):
    wanted = dict(pair.split("=") for pair in expected.split())
    assert texts(sql) == texts(sql.replace("\n", "\r\n")) == wanted


def test_comments_of_several_lines_are_joined():
    sql = """
        SELECT id
            -- Age at admission, in
            -- whole years.
            , years AS age
            , status  -- 1 = paid
                      -- 2 = refunded
            /*
             * What the buyer paid.
             */
            , amount

            -- Not next to any column.

            , note
        FROM t"""
    assert texts(sql) == {
        "age": "Age at admission, in whole years.",
        "status": "1 = paid\n2 = refunded",
        "amount": "What the buyer paid.",
    }


def test_comments_below_their_columns_are_not_given_to_the_next():
    assert texts("SELECT\n a,\n -- The first of two\n b\n -- The second of two\nFROM t") == {}


def test_other_dialects():
    sql = "CREATE TABLE own (\n a int, -- One\n b int -- Two\n); COMMENT ON COLUMN own.b IS 'Has'"
    assert texts(sql, "postgres") == {"a": "One"}
    assert texts("CREATE TABLE own (\n a int, # One\n b int COMMENT 'Has' # Two\n)", "mysql") == {"a": "One"}


@pytest.mark.parametrize(
    "comment",
    [
        "old_amount,",
        ", legacy",
        "SUM(price) AS amount",
        "price * 2 as amount",
        "o.total",
        "WHEN x = 1 THEN 2",
        "and status = 'paid'",
        "old NUMERIC(10, 2) NOT NULL,",
        "cast(x as int) as y, -- In cents",
        "==== Vitals ====",
        "-----------",
        "noqa: L016",
        "sqlfluff:disable=all",
        "TODO: check the amount with finance",
        "is the amount right?",
        "Copyright 2024 Example. Licensed under the Apache License",
        "cast to avoid an overflow of the amount",
        "Amount",
    ],
)
def test_code_rules_and_notes_are_no_text(comment):
    assert texts(f"SELECT\n amount -- {comment}\nFROM t") == texts(f"SELECT\n -- {comment}\n amount\nFROM t") == {}


@pytest.mark.parametrize(
    "comment", ["mg/dL", "amount in cents", "weight (kg)", "0 = no, 1 = yes", "Sum of line_total, net", "金額"]
)
def test_prose_that_resembles_code_is_text(comment):
    assert texts(f"SELECT\n amount -- {comment} -- noqa: L016\nFROM t") == {"amount": comment}


@pytest.mark.parametrize(
    ("comment", "columns", "is_taken"),
    [
        ("ids", "user_id", False),
        ("Vitals", "heart_rate, pulse", False),
        ("oxygen related parameters", "so2, po2", False),
        ("Taken at the first visit", "height, weight", False),
        ("Height and weight at the first visit", "height, weight", False),
        ("gcs and its components", "gcs_min, gcs_motor", False),
        ("-----\n -- Height at the first visit\n -- -----", "height", False),
        ("How tall they were\n -- height,", "weight", False),
        ("Height at the first visit", "height, weight", True),
        ("The person who acted", "user_id, amount", True),
        ("Taken at the first visit", "height", True),
    ],
)
def test_a_heading_is_no_text(comment, columns, is_taken):
    listed = columns.replace(", ", ",\n ")
    expected = {columns.split(",")[0]: comment} if is_taken else {}
    assert texts(f"SELECT\n id,\n -- {comment}\n {listed}\nFROM t") == expected


@pytest.mark.parametrize("top", ["==== Vitals ====", "old_rate,"])
def test_a_sentence_under_a_heading_or_old_code_is_text(top):
    assert texts(f"SELECT\n -- {top}\n -- Beats in a minute\n rate\nFROM t") == {"rate": "Beats in a minute"}
