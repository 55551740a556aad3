"""Data tests on sharded and partitioned tables, and on columns whose type cannot support them."""

import pytest

NOT_NULL = {"user_id": {"tests": ["not_null"]}}
BY_INGESTION = {"timePartitioning": {"type": "DAY"}}


@pytest.fixture
def table(project, gms, bigquery):
    """Adds a table with the rows of a DuckDB query."""
    bigquery.data.database.execute("CREATE SCHEMA shop")

    def table(name, columns, rows, **resource):
        bigquery.add(f"shop.{name}", columns, **resource)
        bigquery.data.database.execute(f"CREATE TABLE shop.{name} AS {rows}")

    return table


@pytest.fixture
def events(table, bigquery):
    table("events_20260101", {"user_id": "STRING"}, "SELECT unnest([NULL, 'a']) AS user_id")
    table("events_20260102", {"user_id": "STRING"}, "SELECT 'b' AS user_id")
    table("events_archive", {"user_id": "STRING"}, "SELECT 'c' AS user_id")
    table("events_20260101_copy", {"user_id": "STRING"}, "SELECT 'c' AS user_id")
    bigquery.add("shop.events_summary", {"users": "INTEGER"}, view="SELECT 1 AS users")


def outcomes(result):
    return [(test["status"], test["rows"], test["failing_rows"]) for test in result.json["results"]]


def related(to, field, **more):
    return {"tests": [{"relationships": {"to": to, "field": field, **more}}]}


def test_every_shard_is_read_and_the_suffix_is_its_date(project, events):
    project.model("shop.events", columns=NOT_NULL, tests=[{"row_count": {"min": 3, "max": 3}}])
    assert outcomes(project.cli("test", "--no-record", expect=1)) == [("passed", 3, None), ("failed", 3, 1)]
    tests = [{"condition": {"sql": "_table_suffix = '20260102'"}}]
    project.model("shop.events", columns=NOT_NULL, tests=tests, test_filter="_TABLE_SUFFIX >= '20260102' OR FALSE")
    assert outcomes(project.cli("test", "--no-record")) == [("passed", 1, 0)] * 2


@pytest.mark.parametrize(
    ("to", "more", "orphans"),
    [("events", {}, 1), ("events", {"to_filter": "_TABLE_SUFFIX > '20260101'"}, 2), ("events_20260101", {}, 2)],
)
def test_a_parent_may_be_sharded(project, table, events, to, more, orphans):
    table("users", {"id": "STRING"}, "SELECT unnest(['a', 'b', 'c']) AS id")
    project.model("shop.users", columns={"id": related(to, "user_id", **more)})
    assert outcomes(project.cli("test", "--no-record", expect=1)) == [("failed", 3, orphans)]


@pytest.mark.parametrize("column", ["_PARTITIONTIME", "_PARTITIONDATE"])
def test_freshness_can_use_the_ingestion_time(project, gms, table, column):
    rows = "SELECT 1 AS id, current_date - {} AS _PARTITIONDATE, _PARTITIONDATE::TIMESTAMP AS _PARTITIONTIME"
    table("loads", {"id": "INTEGER"}, rows.format(0), requirePartitionFilter=True, **BY_INGESTION)
    table("old", {"id": "INTEGER"}, rows.format(10), **BY_INGESTION)
    table("plain", {"day": "DATE"}, "SELECT current_date AS day", timePartitioning={"type": "DAY", "field": "day"})
    tests = [{"freshness": {"column": column, "max_age": "2d"}}]
    project.model("shop.loads", tests=tests, test_filter="_PARTITIONDATE >= CURRENT_DATE() - 3")
    project.model("shop.old", tests=tests)
    project.model("shop.plain", tests=tests)
    project.cli("run")
    results = project.cli("test", expect=1).json["results"]
    assert [(test["status"], test["recorded"]) for test in results] == [
        ("passed", True),
        ("failed", True),
        ("error", True),
    ]


def test_a_parent_that_requires_a_partition_filter_gets_its_own(project, bigquery, table):
    partitioned = {"timePartitioning": {"type": "DAY", "field": "day"}, "requirePartitionFilter": True}
    table("visits", {"id": "INTEGER", "day": "DATE"}, "SELECT 1 AS id, current_date AS day", **partitioned)
    table("clicks", {"visit_id": "INTEGER"}, "SELECT 1 AS visit_id")
    project.model("shop.clicks", columns={"visit_id": related("shop.visits", "id")})
    result = project.cli("test", "--no-record", expect=1)
    fix = result.problem("missing-key")["fix"]
    assert outcomes(result) == [("error", None, None)] and "to_filter" in fix and "test_filter" not in fix
    assert bigquery.jobs == []
    project.model("shop.clicks", columns={"visit_id": related("shop.visits", "id", to_filter="day > '2020-01-01'")})
    assert outcomes(project.cli("test", "--no-record")) == [("passed", 1, 0)]
    project.model("shop.clicks", columns={"visit_id": related("shop.visits", "id", to_filter="TRUE; DROP TABLE a.b")})
    assert project.cli("validate", expect=1).rules == ["invalid-value"]


@pytest.mark.parametrize("kind", ["JSON", "GEOGRAPHY", {"inner": "JSON"}, ["STRING"]], ids=str)
def test_a_type_that_cannot_be_compared_is_refused_before_any_query(project, bigquery, table, kind):
    table("odd", {"id": "INTEGER", "value": kind}, "SELECT 1 AS id, 1 AS value")
    tests = ["unique", {"accepted_values": {"values": ["a"]}}, *related("odd", "value")["tests"]]
    columns = {"value": {"tests": tests}, "id": related("odd", "value")}
    project.model("shop.odd", columns=columns, tests=[{"freshness": {"column": "value", "max_age": "1d"}}])
    result = project.cli("test", "--no-record", expect=1)
    assert outcomes(result) == [("error", None, None)] * 5 and bigquery.jobs == []


def test_a_refused_test_leaves_those_that_the_type_supports(project, bigquery, table):
    columns = {"id": "INTEGER", "at": "TIME", "name": "STRING", "key": {"part": "INTEGER"}}
    table("odd", columns, """SELECT 1 AS id, TIME '10:00' AS "at", '1' AS name, {'part': 1} AS key""")
    project.model(
        "shop.odd",
        columns={
            "key": {"tests": ["unique", "not_null", *related("odd", "key")["tests"]]},
            "id": related("odd", "name"),
        },
        tests=[{"freshness": {"column": column, "max_age": "1d"}} for column in ("id", "at")],
    )
    results = project.cli("test", "--no-record", expect=1).json["results"]
    assert [test["status"] for test in results] == ["error"] * 3 + ["passed"] * 2 + ["error"]
    assert "INTEGER" in results[0]["detail"] and len(bigquery.jobs) == 2


def test_a_key_of_ones_own_is_no_test_and_no_argument(project, table):
    table("users", {"id": "INTEGER"}, "SELECT NULL::INT AS id")
    later = {"x-later": {}}
    columns = {"id": {"tests": [later, {"x-why": "Text", "accepted_values": {"values": [1], "x-by": ["Jo"]}}]}}
    project.model("shop.users", columns=columns, tests=[later, {"row_count": {"min": 1, **later}}])
    results = project.cli("test", "--no-record").json["results"]
    assert [test["test"] for test in results] == ["row_count (min: 1)", "accepted_values (values: 1)"]


@pytest.mark.parametrize(
    "keys",
    [
        {"tests": [{"row_count": {"x-min": 1}}]},
        {"tests": [{"row_count": {"min": 1}, "condition": {"sql": "TRUE"}}]},
        {"columns": {"id": {"tests": [{"accepted_values": {"values": [1]}, **related("a", "b")["tests"][0]}]}}},
    ],
)
def test_an_item_is_one_whole_test(project, keys):
    project.model("shop.users", **keys)
    assert project.cli("validate", expect=1).rules == ["invalid-value"]
