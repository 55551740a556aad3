"""PostgreSQL and MySQL, through DataHub's own sources and real servers."""

import sys
import threading
from contextlib import ExitStack

import pytest
import yaml

from daily_run import datahub_ingest
from databases import PASSWORD, start
from project import CHECKOUT, urn

TABLES = """
CREATE TABLE sales.orders (id INT PRIMARY KEY, "Total Due" NUMERIC(8, 2), status VARCHAR(20), placed TIMESTAMP);
INSERT INTO sales.orders VALUES (1, 5, '100% it''s', now()), (2, NULL, 'back\\\\slash', now());
CREATE TABLE sales.orders_v2 (id INT);
CREATE TABLE sales."Order Lines (old)" ("OrderId" INT);
INSERT INTO sales."Order Lines (old)" VALUES (1), (3);
CREATE VIEW sales.open_orders AS SELECT id, status FROM sales.orders;
CREATE TABLE vault.secrets (id INT)
"""
SET_UP = {
    "postgres": f"""CREATE SCHEMA sales; CREATE SCHEMA vault; {TABLES};
        COMMENT ON COLUMN sales.orders.status IS 'From the server';
        GRANT USAGE ON SCHEMA sales TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA sales TO reader""",
    "mysql": f"""CREATE DATABASE sales; CREATE DATABASE vault; {TABLES};
        ALTER TABLE sales.orders MODIFY status VARCHAR(20) COMMENT 'From the server';
        CREATE USER reader IDENTIFIED BY '{PASSWORD}'; GRANT SELECT, SHOW VIEW ON sales.* TO reader""",
}


@pytest.fixture(scope="module", params=["postgres", "mysql"])
def servers(request):
    """Two instances with the same names. The second's `orders` has one more column."""
    with ExitStack() as stack:
        both = [stack.enter_context(start(request.param)) for _ in range(2)]
        for server in both:
            if server.platform == "postgres":
                server.execute("CREATE USER reader; CREATE DATABASE shop; CREATE DATABASE closed")
                server.execute("REVOKE CONNECT ON DATABASE closed FROM PUBLIC")
            server.execute(SET_UP[server.platform], "shop")
        both[1].execute("ALTER TABLE sales.orders ADD extra INT", "shop")
        yield both


@pytest.fixture
def use(project, gms, servers, monkeypatch):
    """Lists a directory with the shipped template, and returns what gives its tables' URNs."""
    platform, directories = servers[0].platform, []
    for name, value in {
        "HOST": "127.0.0.1",
        "PORT": str(servers[0].port),
        "USER": "reader",
        "PASSWORD": PASSWORD,
    }.items():
        monkeypatch.setenv(f"{platform.upper()}_{name}", value)

    def use(directory="dw1", **config):
        recipe = yaml.safe_load(
            (CHECKOUT / f"templates/{platform}-recipe.template.yml").read_text().replace("my-project", "shop")
        )
        recipe["source"]["config"] = {
            key: value for key, value in (recipe["source"]["config"] | config).items() if value is not None
        }
        directories.append({"path": directory, "recipe": project.write(f"{directory}.yml", yaml.dump(recipe))})
        project.config(directories=directories, lineage=True, persist_docs=True, rules={"column-in-sidecar": "off"})
        start = "".join(
            f"{part}." for part in (config.get("platform_instance"), platform == "postgres" and "shop") if part
        )
        return lambda name: f"urn:li:dataset:(urn:li:dataPlatform:{platform},{start}{name},{config.get('env', 'PROD')})"

    use.directories = directories
    return use


def test_the_four_stages_agree_with_a_full_ingestion(project, gms, use):
    urn_of = use(env="DEV", platform_instance="EU")
    project.model("sales.orders", "Orders", {"total due": {"description": "Money", "type": "decimal"}})
    project.model("sales.Order Lines (old)", "Lines", {"OrderId": "Key"})
    project.model("sales.open_orders", "View", {"id": "Key"}, sql="SELECT id, status FROM sales.orders")
    for stage in ("validate", "recipe", "ingest", "publish"):
        result = project.cli(stage)
    assert result.rules == [] and PASSWORD not in (project.root / ".catalog-sync/recipe.yml").read_text()
    orders, lines, view = map(urn_of, ("sales.orders", "sales.Order Lines %28old%29", "sales.open_orders"))
    assert gms.datasets() == {orders, lines, view}
    assert gms.shown(orders) == {"id": None, "total due": "Money", "status": "From the server", "placed": None}
    assert gms.fields(orders)["id"]["isPartOfKey"] and gms.get(view, "subTypes") == {"typeNames": ["View"]}
    lineage = gms.get(view, "upstreamLineage")
    assert ([edge["dataset"] for edge in lineage["upstreams"]], len(lineage["fineGrainedLineages"])) == ([orders], 2)
    gms.written.clear()
    project.cli("run")
    assert gms.written == []

    datahub_ingest("dw1.yml").raise_from_status()
    assert {(table, "schemaMetadata") for table in (orders, lines, view)} <= set(gms.written)
    assert gms.shown(lines) == {"orderid": "Key"} and project.cli("run").changes("description") == []
    project.cli("doctor")


def test_two_instances_and_bigquery_in_one_repository(project, gms, bigquery, servers, use):
    eu, us = (
        use("eu", platform_instance="eu"),
        use("us", platform_instance="us", host_port=f"127.0.0.1:{servers[1].port}"),
    )
    project.config(directories=[*use.directories, "dw1"], rules={"owner-required": "error"})
    bigquery.add("sales.orders", {"id": "INTEGER"})
    for directory in ("eu", "us"):
        project.model("sales.orders", directory, at=f"{directory}/orders")
    _, platform, name = eu("sales.orders").replace(":", ",").split(",")[-4:-1]
    project.model("sales.orders", "BigQuery", upstream=[f"{platform}:{name}"])
    assert "3 violations" in project.cli("validate", "--update-baseline").problem("baseline-updated")["message"]
    assert len(project.cli("run").json["scopes"]) == 3
    assert [gms.description(urn_of("sales.orders")) for urn_of in (eu, us, urn)] == ["eu", "us", "BigQuery"]
    assert ["extra" in gms.fields(urn_of("sales.orders")) for urn_of in (eu, us)] == [False, True]
    assert [dependent["urn"] for dependent in project.cli("impact", name).json["dependents"]] == [urn("sales.orders")]
    assert project.cli("show", "orders", expect=2).rules == ["ambiguous-table"]


def test_lowered_urns_find_the_real_spelling(project, gms, use):
    use(convert_urns_to_lowercase=True, platform_instance="EU")
    (table,) = project.cli("run", project.model("sales.order lines (old)", "Text")).json["tables"]
    assert gms.datasets() == {table["urn"]} and ",eu." in table["urn"] and table["outcome"] == "changed"


def test_a_missing_table_is_pending_and_a_missing_privilege_is_not(project, gms, servers, use):
    is_postgres = servers[0].platform == "postgres"
    use(database=None)
    prefix = "shop." * is_postgres
    project.model(f"{prefix}sales.orders", "Text")
    project.model(f"{prefix}sales.ordres", "Text")
    project.model(f"{'closed.' * is_postgres}vault.secrets", "Text")
    result = project.cli("run", expect=3)
    assert result.outcomes == {"orders": "changed", "ordres": "pending", "secrets": "failed"}
    assert (
        "`orders`" in result.problem("pending-table")["fix"]
        and "The user needs" in result.problem("warehouse-refused")["fix"]
    )


def test_draft_and_data_tests(project, gms, servers, use):
    use()
    project.cli("draft", project.write("dags/sql/dw1/orders.sql", "SELECT 1"), "--dataset", "sales")
    drafted = yaml.safe_load((project.root / "dags/sql/dw1/orders.yml").read_text())["columns"]
    assert drafted[1:3] == [{"name": "Total Due"}, {"name": "status", "description": "From the server"}]

    backslash = "back\\slash" if servers[0].platform == "mysql" else "back\\\\slash"
    columns = {
        "id": {"tests": ["unique", {"accepted_values": {"values": [1, 2]}}]},
        "total due": {"tests": ["not_null"]},
        "status": {"tests": [{"accepted_values": {"values": ["100% it's", backslash]}}]},
    }
    tests = [{"freshness": {"column": "placed", "max_age": "1d"}}, {"condition": {"sql": "status LIKE '%s%'"}}]
    project.model("sales.orders", columns=columns, tests=tests)
    project.model(
        "sales.Order Lines (old)", columns={"orderid": {"tests": [{"relationships": {"to": "orders", "field": "id"}}]}}
    )
    project.cli("run")
    results = project.cli("test", expect=1).json["results"]
    assert [(test["status"], test["failing_rows"]) for test in results if test["status"] != "passed"] == [
        ("failed", 1)
    ] * 2
    assert len(gms.timeseries) == 7

    project.model("vault.secrets", tests=[{"row_count": {"min": 0}}])
    assert "denied" in project.cli("test", "secrets", expect=3).problem("warehouse-refused")["message"]


def test_a_denied_target_a_dead_server_and_a_missing_extra_each_say_so(project, gms, servers, use, monkeypatch):
    use(table_pattern={"deny": [".*secrets"]}, host_port="127.0.0.1:1")
    assert project.cli("validate", project.model("vault.secrets"), expect=1).rules == ["denied-by-template"]
    orders = project.model("sales.orders")
    result = project.cli("run", orders, expect=3)
    assert result.rules == ["warehouse-unreachable"] and PASSWORD not in result.stdout
    assert project.cli("run", orders, "--local", expect=2).rules == ["local"]
    for driver in ("psycopg2", "pymysql"):
        monkeypatch.setitem(sys.modules, driver, None)
    assert (
        f'pip install ".[{servers[0].platform}]"'
        in project.cli("run", orders, expect=2).problem("missing-extra")["fix"]
    )


def test_unusual_types_and_relations(project, gms, servers, use):
    is_postgres = servers[0].platform == "postgres"
    servers[0].execute(
        {
            "postgres": """CREATE DOMAIN sales.price AS NUMERIC(8, 2); CREATE FOREIGN DATA WRAPPER nowhere;
                CREATE SERVER far FOREIGN DATA WRAPPER nowhere; CREATE FOREIGN TABLE sales.other (id INT) SERVER far;
                CREATE TABLE sales.odd (five sales.price, tenth REAL, ok BOOLEAN, "x[0].y" JSON);
                GRANT SELECT ON sales.odd TO reader""",
            "mysql": """CREATE SEQUENCE sales.other;
                CREATE TABLE sales.odd (five BIT(3), tenth FLOAT, ok BOOLEAN, "x[0].y" JSON)""",
        }[servers[0].platform]
        + "; INSERT INTO sales.odd VALUES (5, 0.1, true, '1')",
        "shop",
    )
    use(options={"pool_size": 3, "pool_timeout": 30})
    columns = {
        name: {"tests": [{"accepted_values": {"values": [value]}}]}
        for name, value in {"five": 5, "tenth": 0.1, "ok": True}.items()
    }
    project.model("sales.odd", columns=columns | {"x[0].y": {"description": "Text", "tests": ["unique"]}})
    project.model("sales.other")
    result = project.cli("run", expect=1)
    assert result.outcomes == {"odd": "changed", "other": "failed"} and "foreign" in result.stdout
    statuses = [test["status"] for test in project.cli("test", "odd", expect=int(is_postgres)).json["results"]]
    assert statuses == ["passed"] * 3 + ["error" if is_postgres else "passed"]


@pytest.mark.parametrize("platform", ["postgres", "mysql"])
def test_init_writes_a_workflow_that_can_connect(project, platform):
    project.model("sales.orders")
    project.cli("init", "--platform", platform)
    workflow = yaml.safe_load((project.root / ".github/workflows/catalog-sync.yaml").read_text())
    step, password = workflow["jobs"]["publish"]["steps"][1], f"{platform.upper()}_PASSWORD"
    assert step["with"]["extras"] == platform and "service-account" not in step["with"]
    assert step["env"][password] == f"${{{{ secrets.{password} }}}}"


def test_a_slow_query_is_stopped_and_two_in_a_row_end_the_waiting(project, gms, servers, use, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.4")
    use()
    sleep = "pg_sleep(60)::text = ''" if servers[0].platform == "postgres" else "BENCHMARK(9000000000, MD5(1)) = 0"
    slow, quick = [{"condition": {"sql": sleep}}], [{"row_count": {"min": 0}}]
    project.model("sales.open_orders", tests=slow)
    project.model("sales.orders", tests=quick)
    project.model("sales.orders_v2", tests=[{"freshness": {"column": "id", "max_age": "1d"}}, *quick])
    results = project.cli("test", "--no-record", expect=3).json["results"]
    assert [test["status"] for test in results] == ["error", "passed", "error", "passed"]
    assert "did not finish a query" in results[0]["detail"] and "INTEGER" in results[2]["detail"]
    project.model("sales.orders", tests=slow)
    assert "was not tried" in project.cli("test", "--no-record", expect=3).json["results"][-1]["detail"]


def test_a_source_that_stalls_is_given_up(project, gms, use, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_QUERY_TIMEOUT", "0.2")
    released = threading.Event()
    monkeypatch.setattr("catalog_sync.datahub.ingestion.capture.capture", lambda *_: released.wait(60))
    use()
    result = project.cli("run", project.model("sales.orders"), expect=3)
    released.set()
    assert (result.rules, gms.written) == (["warehouse-unreachable"], [])
