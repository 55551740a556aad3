"""Wildcards, and values that cannot be followed, as the commands report them."""

import pytest

from catalog_sync.datahub.catalog import DataHub
from catalog_sync.lineage.wildcards import matching_tables
from catalog_sync.model.ids import table_id
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.sql.syntax.suffixes import Suffixes
from project import urn

PII = {"tags": ["pii"]}
TOTALS = "SELECT id, amount FROM `shop.sales_*`"
LOST = "goes somewhere that could not be followed"


@pytest.fixture(autouse=True)
def configured(project):
    rules = {"stale-sidecar": "off", "column-in-sidecar": "off", "sensitive-upstream": "error"}
    project.config(lineage=True, defaults={"dataset_id": "shop"}, vocabulary=PII, rules=rules)


@pytest.fixture
def sales(project, gms, bigquery):
    for name in ("sales_eu", "sales_us", "totals"):
        bigquery.add(f"shop.{name}", {"id": "INTEGER", "amount": "INTEGER"})
    for name in ("sales_eu", "sales_us"):
        project.model(f"shop.{name}", sql="SELECT 1 AS id, 2 AS amount")
    project.model("shop.totals", sql=TOTALS)
    project.commit()


@pytest.fixture
def users(project, gms, bigquery):
    bigquery.add("shop.users", dict.fromkeys(("id", "note", "email"), "STRING"))
    project.model("shop.users", columns={"email": PII}, sql=None, external=True)


def short(table):
    return table.split(",")[1].removeprefix("my-project.shop.")


def upstreams(gms, table):
    return [short(edge["dataset"]) for edge in gms.get(urn(table), "upstreamLineage")["upstreams"]]


def edges(gms, table):
    pairs = set()
    for edge in gms.get(urn(table), "upstreamLineage")["fineGrainedLineages"]:
        column = edge["downstreams"][0][:-1].rpartition(",")[2]
        pairs.update(f"{column}<{short(field)}.{field[:-1].rpartition(',')[2]}" for field in edge["upstreams"])
    return sorted(pairs)


def messages(result, rule):
    return [problem["message"] for problem in result.json["problems"] if problem["rule"] == rule]


def test_a_wildcard_leads_to_the_tables_that_match(project, gms, sales):
    project.cli("run")
    assert upstreams(gms, "shop.totals") == ["sales_eu", "sales_us"]
    assert edges(gms, "shop.totals")[:2] == ["amount<sales_eu.amount", "amount<sales_us.amount"]
    assert "shop.totals" in project.text("impact", "shop.sales_us.amount", "--local").stdout
    for name in ("sales_eu", "sales_us"):
        project.model(f"shop.{name}", sql="SELECT 1 AS id")
    assert len(messages(project.cli("plan", "--base", "HEAD"), "breaking-change")) == 2


def test_a_wildcard_matches_tables_that_only_the_catalog_has(project, gms, bigquery, sales):
    bigquery.add("shop.sales_kr", {"id": "INTEGER", "amount": "INTEGER"})
    sidecar = project.model("shop.sales_kr", sql=None, external=True)
    project.cli("run", sidecar)
    (project.root / sidecar).unlink()
    project.cli("run")
    assert upstreams(gms, "shop.totals") == ["sales_eu", "sales_kr", "sales_us"]
    assert "shop.totals" in project.text("impact", "my-project.shop.sales_kr").stdout


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("sales_*`", "sales_eu sales_us"),
        ("*` WHERE _TABLE_SUFFIX LIKE 'sales_e%' AND id > 0", "sales_eu"),
        ("sales_*` WHERE _TABLE_SUFFIX NOT IN ('eu')", "sales_us"),
        ("sales_*` WHERE _TABLE_SUFFIX = 'eu' OR id > 0", "sales_eu sales_us"),
        ("costs_*` WHERE _TABLE_SUFFIX IN ('eu', 'us')", "costs_eu costs_us"),
        ("sales_*` WHERE _TABLE_SUFFIX >= '{{ ds_nodash }}'", "sales"),
        ("sales_*` WHERE _TABLE_SUFFIX = FORMAT_DATE('%Y%m%d', CURRENT_DATE())", "sales"),
        ("hits_*`", "hits"),
    ],
)
def test_the_suffix_chooses_among_the_tables(project, gms, sales, rest, expected):
    project.write("dags/sql/dw1/sales.sql", "SELECT 1 AS id")
    project.model("shop.totals", sql=f"SELECT id, amount FROM `shop.{rest}")
    project.cli("run")
    assert upstreams(gms, "shop.totals") == expected.split()


def test_shards_that_a_sidecar_names_stay_beside_another_table_that_matches(project, gms, sales):
    project.model("shop.sales", sql="SELECT 1 AS id, 2 AS amount")
    project.cli("run", "dags/sql/dw1/totals.sql")
    assert upstreams(gms, "shop.totals") == ["sales", "sales_eu", "sales_us"]


def test_a_catalog_that_cannot_list_its_tables_leaves_the_models_to_match(project, gms, users, monkeypatch):
    def refuse(catalog, platform):
        raise SyncError("catalog-unreachable", "No answer.", "Try again.")

    monkeypatch.setattr(DataHub, "tables", refuse)
    project.commit()
    project.write("dags/sql/dw1/m.sql", "SELECT email FROM `shop.us*`")
    found = messages(project.cli("plan", "--base", "HEAD", expect=1), "sensitive-upstream")
    assert found == ["`email` is made from `shop.users.email`, and lacks its tag `pii`."]


def test_shards_that_a_catalog_keeps_apart_are_still_one_input():
    def urn_of(name):
        return table_id("bigquery", str(name), "PROD")

    wildcard = TableName("p", "logs", "hits_*")
    known = [urn_of(f"p.logs.hits_2026010{day}") for day in (1, 2)]
    assert matching_tables(wildcard, Suffixes(), known, urn_of) == [wildcard]


def test_text_is_inherited_through_a_wildcard_and_doubted_with_its_source(project, gms, sales):
    project.config(inherit=True, rules={"column-in-sidecar": "off"})
    for name in ("sales_eu", "sales_us"):
        project.model(f"shop.{name}", columns={"amount": "In cents."}, sql="SELECT 1 AS id, 2 AS amount")
    project.commit()
    project.cli("run")
    assert "In cents." in str(gms.get(urn("shop.totals"), "editableSchemaMetadata"))
    project.model("shop.totals", columns={"amount": "Also in cents."}, sql=TOTALS)
    project.commit()
    project.write("dags/sql/dw1/sales_us.sql", "SELECT 1 AS id, 3 AS amount")
    problems = project.cli("validate", "--base", "HEAD").json["problems"]
    assert "totals.yml" in str([problem for problem in problems if problem["rule"] == "stale-sidecar"])


def test_tags_pass_through_a_wildcard_and_models_with_no_sidecar(project, users):
    project.write("dags/sql/dw1/people_eu.sql", "SELECT email AS mail FROM shop.users")
    project.write("dags/sql/dw1/people_all.sql", "SELECT * FROM `shop.people_*`")
    problem = project.cli("validate", "dags/sql/dw1/people_all.sql", expect=1).problem("sensitive-upstream")
    assert problem["details"] == ["shop.users.email (pii) → shop.people_eu.mail → shop.people_all.mail"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT tools.parse(email).* FROM shop.users",
        "INSERT INTO shop.copy SELECT id, email FROM shop.users",
        "MERGE shop.copy USING (SELECT id, email FROM shop.users) ON FALSE WHEN NOT MATCHED THEN INSERT ROW",
        "SELECT '' AS a, '' AS b UNION ALL SELECT * EXCEPT (note) FROM shop.users",
    ],
)
def test_what_is_lost_offline_is_said_and_the_catalogs_columns_settle_it(project, gms, bigquery, users, sql):
    bigquery.add("shop.copy", {"a": "STRING", "b": "STRING"})
    project.model("shop.copy", sql=sql)
    (message,) = messages(project.cli("validate"), "sensitive-upstream")
    assert message.startswith(f"`shop.users.email` (pii) {LOST}: ")
    found = messages(project.cli("plan", expect=1), "sensitive-upstream")
    assert "`b` is made from `shop.users.email`, and lacks its tag `pii`." in found and LOST not in str(found)
    project.model("shop.copy", columns={"a": PII, "b": PII}, sql=sql)
    assert project.cli("run").rules == []
    assert "b<users.email" in edges(gms, "shop.copy")


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        ("EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT email FROM shop.users", "EXPORT DATA"),
        ("SELECT a FROM shop.mine(TABLE shop.users)", "a table function"),
        ("SELECT LOWER(email) FROM shop.users", "no name"),
        ("SELECT (SELECT MAX(email) FROM raw.other) AS a FROM shop.users", "several inputs"),
        ("SELECT email.* FROM shop.users", "names are not known"),
        ("CREATE TABLE shop.m AS SELECT 1 AS a; INSERT shop.audit (who) SELECT email FROM shop.users", "shop.audit"),
        ("SELECT COUNT(a) AS n FROM shop.mine(TABLE shop.users)", ""),
        ("SELECT '' AS a UNION ALL SELECT * EXCEPT (email) FROM shop.users", ""),
        ("SELECT id FROM shop.users EXCEPT DISTINCT SELECT * FROM shop.users", ""),
    ],
)
def test_the_warning_names_the_place_and_only_what_may_arrive(project, users, sql, place):
    project.write("dags/sql/dw1/m.sql", sql)
    found = messages(project.cli("validate"), "sensitive-upstream")
    assert [LOST in message and place in message for message in found] == ([True] if place else [])


def test_a_new_tag_that_cannot_be_followed_downstream_is_said(project, users):
    project.write("dags/sql/dw1/m.sql", "SELECT a FROM shop.mine((SELECT note FROM shop.users))")
    project.commit()
    project.model("shop.users", columns={"email": PII, "note": PII}, sql=None, external=True)
    (detail,) = project.cli("plan", "--base", "HEAD").problem("sensitive-unchecked")["details"]
    assert detail == "dags/sql/dw1/m.sql puts `shop.users.note` in a table function whose columns are not known"


def test_a_whole_row_is_made_of_each_column(project, gms, bigquery, users):
    bigquery.add("shop.dump", {"doc": "STRING"})
    project.model("shop.dump", columns={"doc": PII}, sql="SELECT TO_JSON_STRING(u) AS doc FROM shop.users AS u")
    project.cli("run")
    assert edges(gms, "shop.dump") == ["doc<users.email", "doc<users.id", "doc<users.note"]


def test_a_run_says_once_which_columns_may_lack_an_edge(project, gms, bigquery, sales):
    project.model("shop.totals", sql="SELECT id, amount FROM shop.mine(TABLE shop.sales_eu)")
    (message,) = messages(project.cli("run"), "lineage-incomplete")
    assert "`id`" in message and "`amount`" in message and "a table function" in message
    project.commit()
    assert project.cli("run", "--catch-up", "--base", "HEAD").rules == []


def test_an_export_reads_but_builds_no_table(project, sales):
    project.write("dags/sql/dw1/out.sql", "EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT id FROM shop.sales_eu")
    shown = project.text("impact", "shop.sales_eu.id", "--local").stdout
    assert "dags/sql/dw1/out.sql" in shown and "shop.out" not in shown


def test_impact_follows_a_column_through_a_table_that_the_script_writes(project, sales):
    step = "CREATE TABLE shop.step AS SELECT * FROM shop.sales_eu"
    project.write("dags/sql/dw1/a.sql", f"{step}; CREATE TABLE shop.a AS SELECT amount AS x FROM shop.step")
    project.write("dags/sql/dw1/b.sql", "SELECT x FROM shop.a")
    assert "shop.b" in project.text("impact", "shop.sales_eu.amount", "--local").stdout


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT e.email FROM `my-project.shop.users`, UNNEST(users) AS e",
        "SELECT (SELECT MAX(CONCAT(email, c)) FROM UNNEST([id, note]) AS c) AS x FROM shop.users",
        "CREATE TEMP FUNCTION f(r ANY TYPE) AS (r.email); SELECT f(u) AS x FROM shop.users AS u",
        "DECLARE v STRING; SET v = (SELECT MAX(email) FROM shop.users); SELECT v AS x",
        "CREATE TABLE shop.s AS SELECT * FROM shop.users; CREATE TABLE shop.m AS SELECT email AS x FROM shop.s",
    ],
)
def test_both_rules_see_a_value_that_is_no_plain_column(project, gms, bigquery, sql):
    users = "SELECT '' AS id, '' AS note, '' AS {0}, [STRUCT('' AS {0})] AS users".format
    project.model("shop.users", columns={"email": PII, "users.email": PII}, sql=users("email"))
    project.write("dags/sql/dw1/m.sql", sql)
    project.commit()
    (message,) = messages(project.cli("validate", expect=1), "sensitive-upstream")
    assert "email`, and lacks its tag" in message
    project.model("shop.users", sql=users("other"))
    problems = project.cli("plan", "--base", "HEAD").json["problems"]
    assert "shop.m (model) reads" in str([problem for problem in problems if problem["rule"] == "breaking-change"])
