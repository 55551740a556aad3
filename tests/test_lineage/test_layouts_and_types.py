"""`breaking-change` for readers that name no column, for changed types, and for SQL that writes another table."""

import pytest

from test_lineage.test_breaking import check, configure, found, sql, unchecked

UP = "SELECT 1 AS id, 2 AS amount"
DROPPED, ADDED, SWAPPED = "SELECT 1 AS id", f"{UP}, 3 AS tax", "SELECT 2 AS amount, 1 AS id"
RENAMED = "SELECT 1 AS id, 2 AS total"


@pytest.fixture(autouse=True)
def configured(project):
    configure(project)


def after(project, new, reader, old=UP, command="validate", **others):
    for name, text in {"up": old, "reader": reader, **others}.items():
        sql(project, name, text)
    project.commit()
    sql(project, "up", new)
    return check(project, command=command)


def broken(result):
    return {what: readers for what, _, readers in found(result)}


@pytest.mark.parametrize(
    "reader",
    [
        "SELECT * FROM shop.up UNION ALL SELECT 0, 0",
        "SELECT a, b FROM raw.other EXCEPT DISTINCT SELECT * FROM shop.up",
        "WITH u AS (SELECT * FROM shop.up) SELECT * FROM raw.unknown UNION ALL SELECT u.* FROM u",
        "INSERT INTO shop.reader SELECT * FROM shop.up",
        "INSERT INTO shop.reader (a, b) SELECT * FROM shop.up",
        "MERGE shop.reader r USING shop.up u ON FALSE WHEN NOT MATCHED THEN INSERT ROW",
        "SELECT IF(id > 0, up, STRUCT(0, 0)) AS s FROM shop.up AS up",
        "FROM shop.up |> UNION ALL (SELECT 0, 0)",
    ],
)
def test_a_reader_that_goes_by_position_breaks_on_a_drop_an_addition_or_a_swap_but_not_a_rename(project, reader):
    assert broken(after(project, DROPPED, reader)) == {"dropped-column": ["reader"]}
    for new, expected in [(ADDED, "added-column"), (SWAPPED, "reordered-columns")]:
        sql(project, "up", new)
        assert broken(check(project)) == {expected: ["reader"]}
    if "IF(" not in reader:
        sql(project, "up", RENAMED)
        assert broken(check(project)) == {}


def test_a_rename_reaches_the_readers_of_a_union_that_takes_its_names_from_the_table(project):
    unions = {"first": "SELECT * FROM shop.up UNION ALL SELECT 0, 0", "second": f"{UP} UNION ALL SELECT * FROM shop.up"}
    result = after(project, RENAMED, "SELECT amount FROM shop.first", other="SELECT amount FROM shop.second", **unions)
    assert broken(result) == {"dropped-column": ["first", "reader"]}


def test_the_message_says_why(project):
    problem = after(project, ADDED, "SELECT * FROM shop.up UNION ALL SELECT 0, 0").problem("breaking-change")
    assert problem["message"] == "This change adds `tax` to shop.up, and 1 thing still depends on its present columns."
    assert problem["details"] == ["shop.reader (model) has a UNION whose columns no longer match"]


@pytest.mark.parametrize(
    ("reader", "new", "breaks"),
    [
        ("SELECT * FROM shop.up ORDER BY 2 LIMIT 1", SWAPPED, True),
        ("SELECT * FROM shop.up UNION ALL BY NAME SELECT 0 AS id, 0 AS amount", ADDED, True),
        ("SELECT * FROM shop.up UNION ALL BY NAME SELECT 0 AS id, 0 AS amount", SWAPPED, False),
        ("SELECT * FROM shop.up FULL UNION ALL BY NAME SELECT 0 AS id", ADDED, False),
        ("SELECT * FROM shop.up WHERE id > 0 UNION ALL SELECT * FROM shop.up", ADDED, False),
        ("SELECT * FROM shop.up UNION ALL SELECT * FROM shop.up", SWAPPED, False),
        ("SELECT id, amount FROM shop.up UNION ALL SELECT 0, 0", SWAPPED, False),
        ("SELECT 1 IN (SELECT * EXCEPT (amount) FROM shop.up) AS x", ADDED, True),
        ("SELECT EXISTS(SELECT * FROM shop.up) AS x, ARRAY(SELECT AS STRUCT * FROM shop.up) AS y", ADDED, False),
        ("SELECT *, 0 AS tax FROM shop.up", ADDED, True),
        ("SELECT tax FROM shop.up JOIN raw.taxes USING (id)", ADDED, True),
        ("SELECT tax FROM shop.up JOIN (SELECT 1 AS id, 2 AS tax) USING (id)", ADDED, True),
        ("SELECT t.tax, 0 AS n FROM shop.up JOIN raw.taxes AS t USING (id) ORDER BY tax", ADDED, False),
        ("SELECT (SELECT MAX(amount * tax) FROM shop.up) AS x FROM raw.taxes", ADDED, True),
        ("SELECT * FROM shop.up", ADDED, False),
    ],
)
def test_other_ways_to_depend_on_columns(project, reader, new, breaks):
    result = after(project, new, reader)
    assert list(broken(result).values()) == ([["reader"]] if breaks else [])
    assert breaks or not unchecked(result)


def test_a_field_of_a_struct_counts_too_and_so_does_a_reader_behind_a_star(project):
    old, new = "SELECT STRUCT(1 AS a) AS s", "SELECT STRUCT(1 AS a, 2 AS b) AS s"
    result = after(
        project, new, "SELECT s FROM shop.copy UNION ALL SELECT STRUCT(0)", old, copy="SELECT * FROM shop.up"
    )
    assert found(result) == [("added-column", ["s.b"], ["reader"])]
    assert result.problem("breaking-change")["details"][0].endswith("through shop.copy")


def test_a_change_that_fits_both_sides_breaks_nothing(project):
    after(project, ADDED, "SELECT * FROM shop.up UNION ALL SELECT * FROM shop.twin", twin=UP)
    sql(project, "twin", ADDED)
    assert found(check(project)) == []
    sql(project, "twin", UP)
    sql(project, "reader", "SELECT * FROM shop.up UNION ALL SELECT *, 0 FROM shop.twin")
    assert found(check(project)) == [] and not unchecked(check(project))


@pytest.mark.parametrize(
    ("old", "new", "reader"),
    [
        (UP, ADDED, "SELECT * FROM shop.up JOIN raw.other USING (id)"),
        (UP, ADDED, "EXECUTE IMMEDIATE 'SELECT * FROM shop.up'"),
        ("SELECT * FROM raw.up", UP, "SELECT * FROM shop.up UNION ALL SELECT * FROM raw.other"),
        ("SELECT day FROM raw.up", "SELECT tools.f(day) AS day FROM raw.up", "SELECT day FROM shop.up"),
        (UP, "SELECT 1 AS id, 2.5 AS amount", "SELECT tools.f(amount) AS x FROM shop.up"),
    ],
)
def test_what_cannot_be_told_is_unchecked(project, old, new, reader):
    result = after(project, new, reader, old)
    assert found(result) == [] and "reader.sql" in unchecked(result)


DAY, NUMBER = "SELECT 1 AS id, CURRENT_DATE() AS day", "SELECT 1 AS id, UNIX_DATE(CURRENT_DATE()) AS day"


def test_a_changed_type_names_the_column_both_types_and_the_reader(project):
    result = after(
        project, NUMBER, "SELECT DATE_TRUNC(day, WEEK) AS week FROM shop.up", DAY, ids="SELECT id FROM shop.up"
    )
    problem = result.problem("breaking-change")
    assert (
        problem["message"]
        == "This change turns `day` of shop.up from DATE into INT64, and 1 thing still depends on it."
    )
    assert problem["details"] == ["shop.reader (model) reads `day`"]


@pytest.mark.parametrize(
    ("old", "new", "reader", "breaks"),
    [
        (DAY, NUMBER, "SELECT * FROM shop.up", False),
        (DAY, NUMBER, "SELECT * FROM shop.up UNION ALL SELECT 0, CURRENT_DATE()", True),
        (UP, "SELECT 1 AS id, NUMERIC '2' AS amount", "SELECT SUM(amount) AS total FROM shop.up", False),
        (
            UP,
            "SELECT 1 AS id, NUMERIC '2' AS amount",
            "SELECT DATE_ADD(CURRENT_DATE(), INTERVAL amount DAY) d FROM shop.up",
            True,
        ),
        ("SELECT 2.5 AS amount", "SELECT 2 AS amount", "SELECT amount FROM shop.up", False),
        ("SELECT x FROM raw.up", "SELECT COALESCE(MAX(x * 12), 0) AS x FROM raw.up", "SELECT x FROM shop.up", False),
        ("SELECT 'a' AS x", "SELECT ['a'] AS x", "SELECT x FROM shop.up", True),
        ("SELECT [STRUCT(1 AS a)] AS s", "SELECT [STRUCT('1' AS a)] AS s", "SELECT a FROM shop.up, UNNEST(s)", True),
        ("SELECT [STRUCT(1 AS a)] AS s", "SELECT STRUCT(1 AS a) AS s", "SELECT a FROM shop.up, UNNEST(s)", True),
        ("CREATE TABLE shop.up (x DATE)", "CREATE TABLE shop.up (x STRING)", "SELECT x FROM shop.up", True),
        (
            "SELECT CAST(NULL AS STRUCT<a DATE>) s",
            "SELECT CAST(NULL AS STRUCT<a BOOL>) s",
            "SELECT s.a FROM shop.up",
            True,
        ),
        (
            "SELECT DATE '2026-01-01' AS x",
            "SELECT '2026-01-01' x UNION ALL SELECT CURRENT_DATE()",
            "SELECT x FROM shop.up",
            False,
        ),
    ],
)
def test_which_types_break_which_readers(project, old, new, reader, breaks):
    result = after(project, new, reader, old)
    assert broken(result) == ({"changed-type": ["reader"]} if breaks else {})
    assert "another type" not in unchecked(result)


@pytest.mark.parametrize(
    ("table", "command"), [("shop.made", "validate"), ("shop.typed", "validate"), ("shop.orders", "plan")]
)
def test_an_inputs_type_comes_from_its_sql_its_sidecar_or_the_catalog(project, orders, table, command):
    configure(project)
    project.model("shop.typed", columns={"id": {"type": "INTEGER"}}, sql="SELECT tools.f() AS id")
    project.model("shop.orders", sql="SELECT tools.f() AS id")
    old, new = f"SELECT id FROM {table}", f"SELECT CAST(id AS STRING) AS id FROM {table}"
    (breakage,) = after(project, new, "SELECT -id AS n FROM shop.up", old, command, made=UP).json["breaking"]
    assert (breakage["old_type"], breakage["new_type"]) == ("INT64", "STRING")


def test_a_value_in_the_settings_can_drop_a_column(project):
    listed = "SELECT {% for name in params.measures %}1 AS {{ name }}, {% endfor %}0 AS id"
    configure(project, sql={"params": {"measures": ["amount", "tax"]}})
    after(project, listed, "SELECT amount FROM shop.up", listed)
    configure(project, sql={"params": {"measures": ["tax"]}})
    assert found(check(project)) == [("dropped-column", ["amount"], ["reader"])]


@pytest.mark.parametrize("has_sidecar", [True, False])
def test_sql_that_writes_another_table_leaves_its_readers_behind(project, has_sidecar):
    if has_sidecar:
        project.model("shop.up")
    result = after(
        project, f"CREATE TABLE shop.up_v2 AS {UP}", "SELECT id FROM shop.up", f"CREATE TABLE shop.up AS {UP}"
    )
    assert list(broken(result).values()) == [["reader"]] and "not compared" not in unchecked(result)
    assert "shop.up_v2" in result.problem("breaking-change")["message"]


def test_every_table_that_a_script_writes_is_compared(project):
    script = f"CREATE TABLE shop.up AS {UP}; CREATE TABLE shop.side AS {UP}"
    result = after(project, script.removesuffix(", 2 AS amount"), "SELECT amount FROM shop.side", script)
    assert found(result) == [("dropped-column", ["amount"], ["reader"])]
    sql(project, "up", f"CREATE TABLE shop.up AS {UP}")
    assert found(check(project)) == [("deleted-model", [], ["reader"])]
