"""`breaking-change` for readers that name no column, for changed types, and for SQL that writes another table."""

import pytest

from test_lineage.test_breaking import check, configure, found, sql, unchecked

UP = "SELECT 1 AS id, 2 AS amount"
DROPPED, ADDED, SWAPPED = "SELECT 1 AS id", f"{UP}, 3 AS tax", "SELECT 2 AS amount, 1 AS id"
RENAMED, FLOATING = "SELECT 1 AS id, 2 AS total", "SELECT 1 AS id, 2.5 AS amount"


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
    assert problem["message"] == "This change adds `tax` to shop.up, and 1 thing still depends on its old columns."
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
        ("(SELECT * FROM shop.up) ORDER BY amount", DROPPED, True),
        ("SELECT *, COUNT(*) AS n FROM shop.up GROUP BY id, amount", ADDED, True),
        ("SELECT u.*, COUNT(*) AS n FROM shop.up AS u GROUP BY 1, 2", ADDED, True),
        ("SELECT *, COUNT(*) AS n FROM shop.up GROUP BY 1, 2", SWAPPED, False),
        ("SELECT *, COUNT(*) AS n FROM shop.up GROUP BY 1, 2", RENAMED, False),
        ("SELECT *, COUNT(*) AS n FROM shop.up GROUP BY ALL", ADDED, False),
        ("SELECT ANY_VALUE(u).* FROM shop.up AS u GROUP BY u.id", ADDED, False),
        ("SELECT DISTINCT * FROM shop.up", ADDED, False),
        ("CREATE TEMP TABLE t AS FROM shop.up; INSERT t SELECT * FROM shop.up; SELECT id FROM t", ADDED, False),
        ("SELECT DISTINCT * FROM shop.up", f"{UP}, JSON '1' AS doc", True),
        ("SELECT * FROM shop.up UNION DISTINCT SELECT * FROM shop.up", f"{UP}, CAST(NULL AS GEOGRAPHY) g", True),
        ("SELECT 1 AS x FROM shop.up, (SELECT 1 AS tax) JOIN (SELECT 2 AS tax) USING (tax)", ADDED, True),
        ("SELECT ARRAY(SELECT * EXCEPT (id) FROM shop.up) AS x", ADDED, True),
        ("SELECT (1, 2) IN (SELECT AS STRUCT * FROM shop.up) AS x", ADDED, True),
        ("CREATE VIEW shop.reader (a, b) AS SELECT * FROM shop.up", ADDED, True),
        ("CREATE TABLE shop.reader CLUSTER BY amount AS SELECT * FROM shop.up", DROPPED, True),
    ],
)
def test_other_ways_to_depend_on_columns(project, reader, new, breaks):
    result = after(project, new, reader)
    assert list(broken(result).values()) == ([["reader"]] if breaks else [])
    assert breaks or "reader.sql" not in unchecked(result)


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
        (UP, FLOATING, "SELECT tools.f(amount) AS x FROM shop.up"),
        (UP, FLOATING, "SELECT FORMAT('%d', amount + 1) AS x FROM shop.up"),
        (UP, DROPPED, "SELECT TO_JSON_STRING(u) AS doc FROM shop.up AS u"),
        (UP, DROPPED, "SELECT tools.f(u).* FROM shop.up AS u"),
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
        == "This change turns `day` of shop.up from `DATE` into `INT64`, and 1 thing still depends on it."
    )
    assert problem["details"] == ["shop.reader (model) reads `day`"]


@pytest.mark.parametrize(
    ("old", "new", "reader", "breaks"),
    [
        (DAY, NUMBER, "SELECT * FROM shop.up", False),
        (DAY, NUMBER, "SELECT * EXCEPT (day) FROM shop.up", False),
        (DAY, NUMBER, "SELECT 1 AS x FROM shop.up JOIN raw.days USING (day)", True),
        (DAY, "SELECT 1 AS id, CURRENT_DATETIME() AS day", "SELECT day - 1 AS x FROM shop.up", True),
        (DAY, "SELECT 1 AS id, CURRENT_DATETIME() AS day", "SELECT FORMAT_DATE('%F', day) AS x FROM shop.up", False),
        ("SELECT NUMERIC '1' AS x", "SELECT NUMERIC '1' / 100.0 AS x", "SELECT MOD(x, 2) AS y FROM shop.up", False),
        (
            "SELECT STRUCT([STRUCT(1 AS a)] AS b) AS s",
            "SELECT STRUCT([STRUCT(1 AS a)] AS b) AS s UNION ALL SELECT STRUCT(b) FROM raw.more",
            "SELECT s.b FROM shop.up",
            False,
        ),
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
    assert ("sidecar" in result.problem("breaking-change")["message"]) == has_sidecar


def test_every_table_that_a_script_writes_is_compared(project):
    script = f"CREATE TABLE shop.up AS {UP}; CREATE TABLE shop.side AS {UP}"
    result = after(project, script.removesuffix(", 2 AS amount"), "SELECT amount FROM shop.side", script)
    assert found(result) == [("dropped-column", ["amount"], ["reader"])]
    sql(project, "up", f"CREATE TABLE shop.up AS {UP}")
    assert found(check(project)) == [("deleted-model", [], ["reader"])]


def names_in(result, readers):
    """Give the readers that are reported as broken, and those that are unchecked."""
    listed = {name for _, _, names in found(result) for name in names}
    return listed, {name for name in readers if f"/{name}.sql" in unchecked(result)}


STRUCT_READERS = {
    "equal": "SELECT 1 AS x FROM shop.up WHERE TRUE AND s = (1, 2)",
    "among": "SELECT 1 AS x FROM shop.up WHERE s IN (SELECT s FROM shop.twin)",
    "element": "SELECT 1 AS x FROM shop.up WHERE s IN UNNEST([(1, 2)])",
    "joined": "SELECT 1 AS x FROM shop.up JOIN shop.twin USING (s)",
    "longer": "SELECT [s] || [(1, 2)] AS x FROM shop.up",
    "called": "CREATE TEMP FUNCTION f(p STRUCT<a INT64, b INT64>) AS (1); SELECT f(s) AS x FROM shop.up",
    "updated": "UPDATE shop.updated AS t SET s = u.s FROM shop.up AS u WHERE TRUE",
    "merged": "MERGE shop.merged USING shop.up AS u ON FALSE WHEN NOT MATCHED THEN INSERT (n, s) VALUES (1, u.s)",
}


@pytest.mark.parametrize("fields", ["2 AS b", "1 AS a, 2 AS b, 3 AS c", "1 AS a, 'two' AS b"])
def test_a_struct_must_match_what_it_is_compared_with_passed_to_or_stored_in(project, fields):
    old = "SELECT STRUCT(1 AS a, 2 AS b) AS s"
    safe = {"both": "SELECT 1 AS x FROM shop.up AS u JOIN shop.up AS v ON u.s = v.s", "twin": old}
    result = after(
        project, f"SELECT STRUCT({fields}) AS s", "SELECT s FROM shop.up UNION ALL SELECT NULL AS s", old,
        **STRUCT_READERS, **safe,
    )  # fmt: skip
    assert names_in(result, ["reader", *safe]) == (set(STRUCT_READERS), set())


def test_a_wider_type_is_followed_through_formulas_to_the_uses_that_refuse_it(project):
    refusing = {
        "summed": "SELECT MOD(total, 2) AS x FROM (SELECT SUM(amount) AS total FROM shop.up)",
        "chosen": "SELECT 1 AS x FROM shop.up WHERE id > 0 AND [1][OFFSET(IF(id > 0, amount, 0))] = 1",
        "padded": "SELECT LPAD('a', amount) AS x FROM shop.up",
        "later": "SELECT CURRENT_DATE() + amount AS x FROM shop.up",
        "flag": "SELECT CAST(amount AS BOOL) AS x FROM shop.up",
        "typed": "SELECT STRUCT<a INT64>(amount) AS x FROM shop.up",
        "longer": "SELECT ARRAY_CONCAT([amount], [id]) AS x FROM shop.up",
        "turned": "SELECT * FROM shop.up UNPIVOT (n FOR kind IN (id, amount))",
        "called": "CREATE TEMP FUNCTION f(n INT64) AS (n); SELECT f(amount) AS x FROM shop.up",
        "updated": "UPDATE shop.updated SET n = u.amount + 1 FROM shop.up AS u WHERE TRUE",
        "declared": "CREATE TABLE shop.declared (n INT64) AS SELECT amount FROM shop.up",
        "behind": "SELECT MOD(doubled, 2) AS x FROM shop.reader",
    }
    taking = {
        "counted": "SELECT MOD(COUNT(amount), 2) AS x, ROUND(AVG(amount), 2) AS y FROM shop.up WHERE amount > 0",
        "whole": "SELECT MOD(CAST(amount AS INT64), 2) AS x, SAFE_DIVIDE(amount, id) AS y FROM shop.up ORDER BY amount",
        "floating": "CREATE TEMP FUNCTION f(n FLOAT64) AS (n); SELECT f(amount) AS x FROM shop.up",
        "roomy": "CREATE TABLE shop.roomy (n FLOAT64); INSERT shop.roomy SELECT amount FROM shop.up",
    }
    result = after(project, FLOATING, "SELECT amount * 2 AS doubled FROM shop.up", **refusing, **taking)
    assert names_in(result, taking) == ({"reader", *refusing}, set())


def test_a_reader_whose_use_of_a_retyped_column_is_rewritten_too_is_only_unchecked(project):
    weeks = "SELECT DATE_TRUNC(day, WEEK) AS week FROM shop.up"
    after(project, NUMBER, weeks, DAY, other=weeks, behind="SELECT week FROM shop.reader")
    sql(project, "reader", weeks.replace("(day", "(DATE_FROM_UNIX_DATE(day)"))
    sql(project, "other", f"{weeks} WHERE id > 0")
    assert names_in(check(project), ["reader", "other", "behind"]) == ({"other"}, {"reader"})


def test_a_conversion_that_moves_to_the_input_changes_no_type_further_down(project):
    old = "SELECT 1 AS id, '2026-01-01' AS day"
    after(project, DAY, "SELECT PARSE_DATE('%F', day) AS day FROM shop.up", old, behind="SELECT day FROM shop.reader")
    sql(project, "reader", "SELECT day FROM shop.up")
    assert found(check(project)) == []


def test_a_reader_of_many_copies_is_checked_against_the_one_furthest_from_the_change(project):
    near = {f"copy{number}": "SELECT * FROM shop.up" for number in range(6)}
    others = " UNION ALL ".join(f"SELECT id FROM shop.{name}" for name in near)
    reader = f"SELECT * FROM shop.far WHERE id IN ({others}) UNION ALL SELECT 0, 0"
    result = after(project, ADDED, reader, far="SELECT * FROM shop.next", next="SELECT * FROM shop.copy5", **near)
    assert broken(result) == {"added-column": ["reader"]}


@pytest.mark.parametrize("formula", ["COALESCE(amount, 0)", "MAX(amount)", "IF(id > 0, amount, NULL)"])
def test_a_formula_that_keeps_the_type_of_another_models_column_breaks_nothing(project, formula):
    old, new = "SELECT CAST(amount AS INT64) AS amount FROM shop.made", f"SELECT {formula} AS amount FROM shop.made"
    result = after(project, new, "SELECT amount FROM shop.up", old, made=UP)
    assert found(result) == [] and not unchecked(result)


def test_a_fraction_as_a_default_widens_a_whole_number(project):
    old, new = "SELECT amount FROM shop.made", "SELECT COALESCE(amount, 0.5) AS amount FROM shop.made"
    result = after(project, new, "SELECT MOD(amount, 2) AS x FROM shop.up", old, made=UP)
    assert result.problem("breaking-change")["details"] == [
        "shop.reader (model) uses it in `MOD(amount, 2)`, which does not take FLOAT64"
    ]


@pytest.mark.parametrize(
    "formula",
    ["REGEXP_REPLACE(x, 'a', '')", "LEFT(INITCAP(x), 3)", "GREATEST(x, 0)", "TIMESTAMP_ADD(x, INTERVAL 1 HOUR)"],
)
def test_a_formula_that_keeps_any_type_needs_no_schema(project, formula):
    result = after(project, f"SELECT {formula} AS x FROM raw.up", "SELECT x FROM shop.up", "SELECT x FROM raw.up")
    assert found(result) == [] and not unchecked(result)


def test_a_struct_whose_fields_are_all_selected_is_read(project):
    old = "SELECT STRUCT(1 AS a) AS plan"
    result = after(project, old.replace("plan", "offer"), "SELECT plan.* FROM shop.up", old)
    assert found(result) == [("dropped-column", ["plan"], ["reader"])]


def test_a_struct_that_a_stored_function_takes_is_unchecked_even_if_it_also_goes_by_position(project):
    old = "SELECT [STRUCT('' AS key, '' AS value)] AS labels"
    reader = """
        CREATE TEMP FUNCTION total(labels ARRAY<STRUCT<key STRING, value STRING>>) AS (ARRAY_LENGTH(labels));
        SELECT total(labels) AS total, tools.lookup(labels, 'size') AS size FROM shop.up
        """
    result = after(project, old.replace("AS value", "AS text"), reader, old)
    assert found(result) == [] and "reader.sql" in unchecked(result)
