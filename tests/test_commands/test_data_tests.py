"""Data tests, their assertions, the gate, and the same from Python."""

import time
from datetime import timedelta

import pytest

from catalog_sync import api
from project import urn
from standins.gms import is_write
from standins.http import Reply

ODD = "it's \\' OR TRUE --"
COLUMNS = {
    "id": {"tests": ["not_null", "unique", {"accepted_values": {"values": [1, 2]}}]},
    "note": {"tests": [{"accepted_values": {"values": ["ok", ODD]}}]},
    "billing.zip": {"tests": [{"relationships": {"to": "shop.zips", "field": "id"}}]},
}
TABLE = [
    {"row_count": {"min": 2, "max": 2}},
    {"freshness": {"column": "email", "max_age": "2d"}},
    {"condition": {"sql": "id < 3"}},
]


@pytest.fixture
def rows(project, bigquery, orders):
    bigquery.add("shop.zips", {"id": "INTEGER"})
    execute = bigquery.data.database.execute
    execute("CREATE SCHEMA shop; CREATE TABLE shop.zips AS SELECT 7 AS id UNION ALL SELECT 7")
    execute("CREATE TABLE shop.orders (id INT, email TIMESTAMP, note TEXT, billing STRUCT(zip INT))")

    def rows(*values):
        execute("DELETE FROM shop.orders")
        for row in values:
            execute("INSERT INTO shop.orders VALUES (?, now() - to_days(?), ?, {'zip': ?})", row)

    rows((1, 1, "ok", 7), (2, 9, ODD, None))
    project.model("shop.orders", columns=COLUMNS, tests=TABLE)
    return rows


def statuses(result):
    return [test["status"] for test in result.json["results"]]


def assertions(gms):
    return {key[0]: gms.get(key[0], "status")["removed"] for key in gms.aspects if key[1] == "assertionInfo"}


def test_each_kind_passes_and_fails_in_one_scan_and_the_gate_follows(project, gms, bigquery, orders, rows):
    assert statuses(project.cli("test")) == ["passed"] * 8
    assert len(bigquery.jobs) == 2, "one scan, and one join"
    assert {event["asserteeUrn"] for _, event in gms.timeseries} == {orders}
    assert project.cli("check", "orders").json["tables"][0]["verdict"] == "fit"

    rows((3, 3, "bad", 8), (3, 3, "ok", 7), (None, 3, None, 7))
    result = project.cli("test", "orders", expect=1)
    assert statuses(result) == ["failed"] * 8
    assert [test["failing_rows"] for test in result.json["results"]] == [None, None, 2, 1, 1, 2, 1, 1]
    assert "failed  id: unique  1 of 3 rows repeated" in project.text("check", orders).stdout
    assert project.cli("run").changes("test") == [], "`test` defined them as `publish` would"


def test_publish_defines_updates_and_retires_under_stable_ids(project, gms, orders, rows):
    assert len(project.cli("run").changes("test")) == 8
    ids = assertions(gms)
    assert "urn:li:assertion:catalog-sync-daf48e07333a3369-0db1a94d65c58d5f" in ids
    for assertion in ids:
        gms.put(
            assertion, "assertionInfo", {**gms.get(assertion, "assertionInfo"), "externalUrl": "https://example.com"}
        )
    project.model(
        "shop.orders",
        columns={"ID": {"tests": ["unique", {"accepted_values": {"values": [1]}}]}, "later": {"tests": ["unique"]}},
    )
    assert sorted(c["action"] for c in project.cli("run").changes("test")) == ["remove"] * 6 + ["update"]
    assert assertions(gms).keys() == ids.keys() and list(assertions(gms).values()).count(False) == 2
    assert all("externalUrl" in gms.get(assertion, "assertionInfo") for assertion in ids)
    gms.written.clear()
    project.cli("run")
    assert gms.written == []
    project.model("shop.orders", columns=COLUMNS, tests=TABLE)
    project.cli("run")
    assert assertions(gms) == ids


def test_the_filter_and_the_cap_apply(project, bigquery, rows):
    rows((1, 1, "ok", 7), (1, 1, "bad", 8))
    project.model("shop.orders", columns=COLUMNS, test_filter="note = 'ok' AND id = 1")
    project.cli("test", "--no-record")
    project.config(max_bytes_billed=1000)
    bigquery.bytes_scanned = 1001
    result = project.cli("test", expect=3)
    assert set(statuses(result)) == {"error"} and "max_bytes_billed" in result.json["problems"][0]["fix"]
    project.cli("check", "orders", expect=1)


def test_a_faulty_test_is_an_error_alone(project, gms, rows):
    columns = {"id": {"tests": ["unique", {"accepted_values": {"values": ["1; DROP"]}}]}, "nope": {"tests": ["unique"]}}
    project.model("shop.orders", columns=columns, tests=[{"condition": {"sql": "missing > 0"}}])
    result = project.cli("test", expect=3)
    assert statuses(result) == ["error", "passed", "error", "error"] and "not-recorded" in result.rules


@pytest.mark.parametrize(
    "keys",
    [
        {"tests": [{"condition": {"sql": "TRUE; DROP TABLE a.b"}}]},
        {"tests": [{"row_count": {}}]},
        {"tests": [{"row_count": {"min": 2, "max": 1}}]},
        {"tests": [{"row_count": {"min": 1}}], "test_filter": "day = '{{ ds }}'"},
        {"tests": ["not_null"]},
        {"tests": [{"freshness": {"column": "a", "max_age": "soon"}}]},
        {"tests": [{"row_count": {"min": 1}}] * 2},
        {"tests": [{"row_count": {"min": 1}}], "test_filter": "SELECT 1"},
        {"columns": {"id": {"tests": ["notnull"]}}},
        {"columns": {"id": {"tests": [{"accepted_values": {"values": []}}]}}},
    ],
)
def test_a_malformed_test_is_caught_offline(project, keys):
    project.model("shop.orders", **keys)
    (problem,) = project.cli("validate", expect=1).json["problems"]
    assert problem["location"]["line"] > 4 and problem["fix"]


def test_a_result_is_recorded_only_for_the_published_test_and_only_if_it_shows(project, gms, orders, rows):
    project.cli("run", project.model("shop.orders", tests=[{"row_count": {"min": 9}}]))
    project.model("shop.orders", tests=[{"row_count": {"min": 1}}])
    assert (project.cli("test").rules, gms.timeseries) == (["not-recorded"], [])
    project.cli("run")
    gms.faults.append(lambda request: Reply(200) if is_write(request) else None)
    assert project.cli("test", expect=3).rules == ["catalog-not-stored"]


def test_an_old_pass_never_speaks_for_a_changed_test(project, gms, rows):
    def verdict(expect=0):
        return project.cli("check", "orders", expect=expect).json["tables"][0]["verdict"]

    project.cli("test", project.model("shop.orders", tests=[{"row_count": {"min": 1, "max": 5}}]))
    assert project.cli("run", project.model("shop.orders", tests=[{"row_count": {"max": 5, "min": 1}}])).changes() == []
    assert verdict() == "fit"
    project.cli("run", project.model("shop.orders", tests=[{"row_count": {"min": 2}}]))
    assert verdict() == "unknown"
    project.cli("test", project.model("shop.orders", tests=[{"row_count": {"min": 3}}]), expect=1)
    assert verdict(expect=1) == "unfit"


def test_a_future_date_and_an_empty_filter_prove_nothing(project, rows):
    rows((1, -400, "ok", 7))
    assert statuses(project.cli("test", "--no-record", expect=1))[1] == "error"
    project.model("shop.orders", columns=COLUMNS, test_filter="id = 9")
    assert project.cli("test", "--no-record").rules == ["no-rows-tested"]


def test_the_gate_reads_existence_deprecation_age_and_anybodys_assertions(project, gms, orders):
    def verdict(*options, expect=0):
        return project.cli("check", orders, *options, expect=expect).json["tables"][0]["verdict"]

    assert (verdict(), verdict("--max-age", "1h")) == ("fit", "unknown")
    assert verdict("--max-age", "1h", "--fail-on-unknown", expect=1) == "unknown"
    gms.timeseries.append(((orders, "operation"), {"lastUpdatedTimestamp": int(time.time() - 7200) * 1000}))
    assert (verdict("--max-age", "3h"), verdict("--max-age", "1h", expect=1)) == ("fit", "unfit")
    dropped = {"operationType": "DROP", "lastUpdatedTimestamp": int(time.time()) * 1000}
    gms.timeseries.append(((orders, "operation"), dropped))
    assert verdict("--max-age", "1h") == "unknown"

    theirs = "urn:li:assertion:from-dbt"
    gms.put(theirs, "assertionInfo", {"type": "DATASET", "datasetAssertion": {"dataset": orders}})
    assert verdict() == "unknown"
    gms.timeseries.append(((theirs, "assertionRunEvent"), {"timestampMillis": 1, "result": {"type": "FAILURE"}}))
    assert verdict(expect=1) == "unfit"
    gms.put(theirs, "status", {"removed": True})
    assert verdict() == "fit"

    gms.put(orders, "deprecation", {"deprecated": True, "note": "Use v2"})
    assert "Use v2" in project.text("check", "orders").stdout
    project.cli("check", urn("shop.absent"), expect=1)
    assert project.text("check", "orders", "--max-age", "soon").code == 2 and gms.written == []


def test_from_python_and_from_any_folder(project, gms, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"project": project.root / "dags", "workspace": tmp_path / "elsewhere"}
    assert api.run(["orders"], **options).tables[0].outcome == "changed"
    assert list((tmp_path / "elsewhere/runs").glob("*.jsonl"))
    assert len(api.test(["dags/sql/dw1/orders.sql"], **options).results) == 8
    assert api.check(["shop.orders"], max_age=timedelta(days=1), **options).tables[0].verdict == "unknown"
    rows()
    with pytest.raises(api.Failed, match="0 rows") as failure:
        api.test("orders", **options)
    assert failure.value.exit_code == failure.value.result.exit_code == 1
    with pytest.raises(api.Failed, match="Did you mean `orders`"):
        api.run(["ordres"], **options)
