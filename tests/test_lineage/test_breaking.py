"""The rule `breaking-change`: what a change takes away, and who still reads it."""

import json

import pytest

from project import urn
from standins.http import Reply

ORDERS = "SELECT 1 AS id, 2 AS amount, '' AS note, STRUCT('' AS city, 1 AS zip) AS billing"
WITHOUT_AMOUNT = ORDERS.replace("2 AS amount, ", "")
LABEL = [{"name": "allow-breaking"}]


def sql(project, name, text):
    project.write(f"dags/sql/dw1/{name}.sql", text)


def remove(project, name):
    for file in project.root.glob(f"dags/sql/dw1/{name}.*"):
        file.unlink()


def configure(project, level="warn", **more):
    project.config(defaults={"dataset_id": "shop"}, rules={"breaking-change": level, "stale-sidecar": "off"}, **more)


def check(project, *options, command="validate", expect=0):
    return project.cli(command, "--base", "HEAD", *options, expect=expect)


def found(result):
    return [
        (breakage["what"], breakage["columns"], [short(dependent["name"]) for dependent in breakage["dependents"]])
        for breakage in result.json["breaking"]
    ]


def short(name):
    return name.removeprefix("my-project.").removeprefix("shop.")


def unchecked(result):
    return " ".join(
        " ".join([problem["message"], *problem["details"]])
        for problem in result.json["problems"]
        if problem["rule"] == "breaking-unchecked"
    )


@pytest.fixture
def shop(project):
    """orders → revenue → summary, which has no sidecar."""
    configure(project)
    project.model("shop.orders", sql=ORDERS)
    project.model("shop.revenue", sql="SELECT id, amount AS total FROM shop.orders", owners=["finance"])
    sql(project, "summary", "SELECT total FROM shop.revenue")
    project.commit()


@pytest.fixture
def live(project, gms, orders, shop):
    """The catalog also has the edge to `revenue`, and a dashboard behind it."""
    gms.put("urn:li:corpGroup:finance", "corpGroupKey", {"name": "finance"})
    gms.put(urn("shop.revenue"), "upstreamLineage", {"upstreams": [{"dataset": orders}]})
    gms.put(
        board := "urn:li:dashboard:(looker,1)", "dashboardInfo", {"title": "Sales", "datasets": [urn("shop.revenue")]}
    )
    gms.put(board, "ownership", {"owners": [{"owner": "urn:li:corpGroup:oncall"}]})


def job(gms, name, reads, writes):
    key = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),{name})"
    gms.put(key, "dataJobInfo", {"name": name})
    gms.put(key, "dataJobInputOutput", {"inputDatasets": [urn(reads)], "outputDatasets": [urn(writes)]})


def test_a_dropped_column_names_each_dependent_nearest_first(project, live):
    sql(project, "orders", WITHOUT_AMOUNT.replace("'' AS note, ", ""))
    result = check(project, command="plan")
    problem = result.problem("breaking-change")
    assert problem["message"] == "This change drops `amount` from shop.orders, and 3 things still depend on it."
    assert problem["details"] == [
        "shop.revenue (model, owned by finance) reads `amount`",
        "shop.summary (model), through shop.revenue",
        "Sales (dashboard, owned by oncall), through shop.revenue",
    ]
    assert (problem["level"], problem["subject"]) == ("warning", "my-project.shop.orders")
    assert problem["location"]["path"] == "dags/sql/dw1/orders.sql"
    assert not result.json["breaking"][0]["from_sql_alone"] and not unchecked(result)
    assert project.saved("report.json")["breaking"] == result.json["breaking"]


@pytest.mark.parametrize(
    "text", ["SELECT 1 AS id, 2 AS amount", "SELECT 2.5 AS AMOUNT, 1 AS id, '' AS note", "SELECT * FROM raw.orders"]
)
def test_an_unread_column_a_wider_type_an_order_and_unknown_columns_break_nothing(project, shop, text):
    sql(project, "orders", text)
    assert found(check(project)) == []


def test_a_model_with_no_sidecar_and_a_nested_field_count(project, shop):
    sql(project, "bare", ORDERS)
    sql(project, "cities", "SELECT billing.city FROM shop.bare")
    sql(project, "zips", "SELECT billing.zip FROM shop.bare")
    project.commit()
    sql(project, "bare", ORDERS.replace(", 1 AS zip", ""))
    assert found(check(project)) == [("dropped-column", ["billing.zip"], ["zips"])]


@pytest.mark.parametrize("text", ["SELECT id FROM raw.orders", "SELECT * EXCEPT (amount) FROM raw.orders"])
def test_a_column_that_only_its_reader_named_is_dropped_too(project, shop, text):
    sql(project, "orders", "SELECT * FROM raw.orders")
    project.commit()
    sql(project, "orders", text)
    assert found(check(project)) == [("dropped-column", ["amount"], ["revenue", "summary"])]


def test_a_column_dropped_in_an_included_file(project, shop):
    sql(project, "orders", "{% include 'parts/orders.j2' %}")
    project.write("dags/parts/orders.j2", ORDERS)
    project.commit()
    project.write("dags/parts/orders.j2", WITHOUT_AMOUNT)
    assert found(check(project)) == [("dropped-column", ["amount"], ["revenue", "summary"])]


def test_a_renamed_column(project, shop):
    columns = {"cents": {"renamed_from": "amount"}}
    project.model("shop.orders", sql=ORDERS.replace("amount", "cents"), columns=columns)
    result = check(project)
    assert found(result) == [("renamed-column", ["amount"], ["revenue", "summary"])]
    assert "renames `amount` to `cents` in shop.orders" in result.problem("breaking-change")["message"]


def test_select_star_passes_the_loss_on_and_is_no_reader_itself(project, shop):
    sql(project, "copy", "SELECT * FROM shop.orders")
    sql(project, "unread_copy", "SELECT * FROM shop.orders")
    sql(project, "revenue", "SELECT id, amount AS total FROM shop.copy")
    project.commit()
    sql(project, "orders", WITHOUT_AMOUNT)
    sql(project, "copy", "SELECT * FROM shop.orders WHERE id > 0")
    result = check(project)
    assert found(result) == [("dropped-column", ["amount"], ["copy", "revenue", "summary"])]
    assert result.problem("breaking-change")["details"][1].endswith("reads `amount`, through shop.copy")
    sql(project, "revenue", "SELECT id, 0 AS total FROM shop.copy")
    assert found(check(project)) == []


def test_a_deleted_model(project, shop):
    remove(project, "orders")
    result = check(project)
    assert found(result) == [("deleted-model", [], ["revenue", "summary"])]
    assert result.problem("breaking-change")["location"]["path"] == "dags/sql/dw1/orders.sql"


@pytest.mark.parametrize("how", ["key", "same file", "moved file", "moved outside Git"])
def test_a_renamed_model(project, shop, how):
    if how == "same file":
        project.model("shop.sales", sql=ORDERS, at="dw1/orders")
    else:
        remove(project, "orders")
        keys = {"sql": "SELECT 5 AS id, 6 AS amount", "renamed_from": "orders"} if how == "key" else {"sql": ORDERS}
        project.model("shop.sales", **keys)
    if how == "moved file":
        project.git("add", "--all")
    result = check(project)
    assert found(result) == [("renamed-model", [], ["revenue", "summary"])]
    assert result.json["breaking"][0]["new_name"] == "my-project.shop.sales"


def test_a_reader_that_follows_a_rename_still_misses_a_column(project, shop):
    project.model("shop.sales", sql=WITHOUT_AMOUNT, at="dw1/orders")
    sql(project, "revenue", "SELECT id, amount AS total FROM shop.sales")
    assert found(check(project)) == [("dropped-column", ["amount"], ["revenue", "summary"])]


@pytest.mark.parametrize("how", ["moved", "external", "no sidecar", "excluded"])
def test_a_table_that_stays_breaks_nothing(project, shop, how):
    project.config()
    project.commit()
    remove(project, "orders")
    if how == "moved":
        project.model("shop.orders", sql=f"-- Moved.\n{ORDERS} FROM raw.elsewhere", at="dw1/deep/other")
    elif how == "external":
        project.model("shop.orders", sql=None, external=True)
    else:
        sql(project, "orders", ORDERS)
    if how == "excluded":
        project.config(exclude=["**/orders.sql"])
    assert found(check(project)) == []


@pytest.mark.parametrize("loss", ["column", "model"])
@pytest.mark.parametrize("reader", ["fixed", "deleted"])
def test_what_the_change_fixes_is_left_out_with_its_job_and_all_behind_it(project, gms, live, loss, reader):
    job(gms, "build_revenue", "shop.orders", "shop.revenue")
    sql(project, "orders", WITHOUT_AMOUNT) if loss == "column" else remove(project, "orders")
    assert "build_revenue" in found(check(project, command="plan"))[0][2]
    sql(project, "revenue", "SELECT 1 AS id, 0 AS total") if reader == "fixed" else remove(project, "revenue")
    assert [
        breakage for breakage in check(project, command="plan").json["breaking"] if breakage["table"].endswith("orders")
    ] == []


def test_lineage_is_followed_through_jobs(project, gms, live):
    job(gms, "export", "shop.orders", "far.export")
    gms.put(urn("far.export"), "status", {"removed": False})
    sql(project, "orders", ORDERS.replace("'' AS note, ", ""))
    assert found(check(project, command="plan")) == [("dropped-column", ["note"], ["export", "far.export"])]


def test_data_tests_that_name_what_is_gone(project, shop):
    tests = [{"condition": {"sql": "amount > 0"}}, {"condition": {"sql": "id > 0 AND note != 'amount'"}}]
    project.model("shop.orders", sql=ORDERS, tests=tests, test_filter="amount < 9")
    related = {"n": {"tests": [{"relationships": {"to": "orders", "field": "amount"}}]}}
    project.model("shop.revenue", sql="SELECT 1 AS n, 2 AS total", columns=related)
    project.commit()
    sql(project, "orders", WITHOUT_AMOUNT)
    assert check(project).problem("breaking-change")["details"] == [
        "`condition` of shop.orders (test) reads `amount`",
        "`test_filter` of shop.orders (test) reads `amount`",
        "`relationships` of shop.revenue.n (test) reads `amount`",
    ]
    remove(project, "orders")
    assert found(check(project)) == [("deleted-model", [], ["`relationships` of shop.revenue.n"])]


def test_a_declared_upstream_counts_until_the_change_removes_it(project, gms, bigquery, live):
    bigquery.add("shop.export", {"id": "INTEGER"})
    project.cli("run", project.model("shop.export", sql=None, external=True, upstream=["shop.orders"]))
    project.commit()
    sql(project, "orders", ORDERS.replace("'' AS note, ", ""))
    assert found(check(project, command="plan")) == [("dropped-column", ["note"], ["export"])]
    project.model("shop.export", sql=None, external=True, upstream=[])
    assert found(check(project, command="plan")) == []


def test_sql_that_is_not_understood_is_said_to_be_unchecked(project, shop):
    sql(project, "any_name", "CREATE TABLE shop.made AS SELECT 1 AS id")
    sql(project, "odd", "SELECT FROM shop.revenue (")
    sql(project, "summary", "SELECT id FROM shop.made")
    project.commit()
    sql(project, "orders", "SELECT FROM (")
    sql(project, "any_name", "CREATE TABLE shop.made AS SELECT FROM (")
    sql(project, "revenue", "SELECT id FROM shop.orders")
    result = check(project)
    assert found(result) == []
    assert all(f"{name}.sql" in unchecked(result) for name in ("orders", "any_name", "odd"))


@pytest.mark.parametrize("fault", ["down", "no lineage", "not configured"])
def test_a_plan_without_its_catalog_works_from_the_sql_and_says_so(project, gms, live, monkeypatch, fault):
    if fault == "not configured":
        monkeypatch.delenv("DATAHUB_GMS_URL")
    gms.faults.append(lambda request: Reply(500) if fault == "down" or b"lineage(" in request.body else None)
    sql(project, "orders", WITHOUT_AMOUNT)
    result = check(project, command="plan", expect={"down": 3, "no lineage": 0, "not configured": 2}[fault])
    assert found(result) == [("dropped-column", ["amount"], ["revenue", "summary"])]
    assert result.json["breaking"][0]["from_sql_alone"] and "SQL alone" in unchecked(result)


def test_levels(project, live):
    configure(project, "error")
    project.commit()
    sql(project, "orders", WITHOUT_AMOUNT)
    result = check(project, command="plan", expect=1)
    assert result.problem("breaking-change")["level"] == "error" and result.outcomes["orders"] != "failed"
    assert check(project, "--allow-breaking", command="plan").problem("breaking-change")["level"] == "notice"
    configure(project, "error", directories=[{"path": "dw1", "rules": {"breaking-change": "off"}}])
    result = check(project)
    assert found(result) == [] and not unchecked(result)


def test_it_never_stops_publishing(project, gms, orders, live):
    configure(project, "error")
    project.commit()
    project.model("shop.orders", "Staged", sql=WITHOUT_AMOUNT)
    assert check(project).problem("breaking-change")["level"] == "warning"
    for stage in ("recipe", "ingest", "publish"):
        project.cli(stage)
    assert gms.description(orders) == "Staged"
    assert "breaking-change" not in check(project, command="run").rules


def test_paths_narrow_it(project, shop):
    remove(project, "orders")
    assert found(check(project, "dags/sql/dw1/revenue.yml")) == []
    assert len(found(check(project, "dags/sql/dw1"))) == 1


def test_a_large_change_asks_the_catalog_a_bounded_number_of_times(project, gms, orders, monkeypatch):
    monkeypatch.setattr("catalog_sync.lineage.breaking.search.MOST_LOOKUPS", 4)
    configure(project)
    for n in range(10):
        sql(project, f"t{n}", "SELECT 1 AS id")
        sql(project, f"r{n}", f"SELECT id FROM shop.t{n}")
    project.commit()
    for n in range(10):
        remove(project, f"t{n}")
    result = check(project, command="plan")
    assert [breakage["from_sql_alone"] for breakage in result.json["breaking"]] == [False] * 2 + [True] * 8
    assert sum(b"lineage(" in request.body for request in gms.requests) == 4


@pytest.fixture
def breaking_branch(project, live, actions):
    configure(project, "error")
    project.commit()
    actions.branch(12)
    project.model("shop.orders", "New", sql=WITHOUT_AMOUNT)


def level(result):
    problems = result.job.saved("report.json")["problems"]
    return next((problem["level"] for problem in problems if problem["rule"] == "breaking-change"), None)


@pytest.mark.parametrize("repository", ["acme/warehouse", "outsider/warehouse"])
def test_the_check_fails_until_the_label_is_added(actions, github, breaking_branch, repository):
    first = actions.pull_request(12, expect=1, head_repository=repository)
    assert first.job.saved("report.json")["breaking"][0]["from_sql_alone"] == repository.startswith("outsider")
    github.pulls[12]["labels"] = LABEL
    assert level(first.again()) == "notice"
    labelled = actions.pull_request(12, action="labeled", labels=json.dumps(LABEL), head_repository=repository)
    assert level(labelled) == "notice"
    github.pulls[12]["labels"] = []
    assert level(labelled.again(expect=1)) == "error"


def test_the_queue_warns_and_the_push_publishes(project, actions, gms, orders, breaking_branch):
    head = project.commit()
    assert level(actions.run("merge_group", head, head=head, base=project.git("rev-parse", "main"))) == "warning"
    assert level(actions.push(actions.merge(12))) is None and gms.description(orders) == "New"


def test_a_pull_request_that_publishes_does_so_before_it_fails(actions, gms, orders, breaking_branch):
    assert level(actions.pull_request(12, "--publish-on", "pull-request", expect=1)) == "error"
    assert gms.description(orders) == "New"
