import pytest

from project import urn


@pytest.fixture
def documented(project, gms, bigquery, orders):
    """`orders` has six columns, and `bare` two and no sidecar."""
    bigquery.add("shop.bare", {"a": "STRING", "b": "STRING"})
    project.cli("run", path := project.model("shop.bare"))
    (project.root / path).unlink()
    gms.put(urn("shop.bare"), "ownership", {"owners": [{"owner": "urn:li:corpGroup:a", "type": "NONE"}]})
    gms.edit_column(urn("shop.bare"), "a", description="x" * 300)
    project.config(defaults={"dataset_id": "shop"})
    project.model("shop.orders", columns={"id": "Key", "note": "", "not_built": "Text"})
    project.commit()


def test_real_columns_are_counted_by_where_their_text_is(project, documented):
    counts = {"models": 2, "with_sidecar": 1, "with_owner": 1, "with_description": 1}
    counts |= {"columns_in_git": 1, "columns_only_in_catalog": 2, "columns_undescribed": 5, "columns_inherited": 0}
    assert project.cli("coverage").json == {"directories": {"dags/sql/dw1": counts}, "total": counts}
    assert "███▒▒▒▒▒▒▒▒···················   37%" in project.text("coverage").stdout
    row = "| `dags/sql/dw1` | 2 | 50% | 50% | 50% | 37% | 1 | 2 | 5 |"
    assert row in project.text("coverage", "--format", "markdown").stdout


def test_fail_under(project, documented):
    project.cli("coverage", "--fail-under", "37.5")
    assert "37.5%, under 38%" in project.cli("coverage", "--fail-under", "38", expect=1).stderr
    project.cli("coverage", "--fail-under", "50", "--measure", "sidecar")


def test_the_pull_request_shows_how_it_moves(project, bigquery, documented, actions, github):
    actions.branch(12)
    bigquery.add("shop.bare", {"a": "STRING", "b": "STRING", "c": "STRING", "d": "STRING"})
    project.model("shop.bare", "Text", dict.fromkeys("bcd", "Text"))
    actions.pull_request(12)
    assert "| `dags/sql/dw1` | 50% → **100%** | 50% | 50% → **100%** | 37% → **60%** |" in github.ours(12)[0]


@pytest.mark.parametrize("change", ["model deleted", "column dropped", "model moved"])
def test_a_deletion_is_no_progress(project, bigquery, documented, actions, change):
    actions.branch(12)
    project.model("shop.orders", columns={"id": "The key", "note": ""}, sql="SELECT * FROM raw.orders")
    if change == "model deleted":
        project.git("rm", "dags/sql/dw1/bare.sql")
    elif change == "model moved":
        project.git("mv", "dags/sql/dw1/bare.sql", "dags/sql/dw1/renamed.sql")
    else:
        bigquery.add("shop.orders", {"id": "INTEGER", "email": "STRING: A"}, description="Ingested text")
    (moved,) = actions.pull_request(12).job.saved("report.json")["coverage"]
    assert [moved["before"][key] for key in ("models", "columns_undescribed")] == [
        moved["after"][key] for key in ("models", "columns_undescribed")
    ]


@pytest.fixture
def unfinished(project, gms, documented):
    """bare → orders → done, which lacks nothing; and `odd`, whose edge from `bare` only the catalog has."""
    project.write("dags/sql/dw1/orders.sql", "SELECT * FROM shop.bare")
    project.model("shop.done", "Text", {"id": "Key"}, sql="SELECT id FROM shop.orders", owners=["a"])
    project.model("shop.odd", "Text", sql="SELECT FROM (")
    gms.put(urn("shop.odd"), "upstreamLineage", {"upstreams": [{"dataset": urn("shop.bare")}]})


def test_todo_ranks_by_what_depends_on_a_table(project, gms, unfinished):
    gms.requests.clear()
    tables = project.cli("coverage", "--todo").json["tables"]
    assert [(table["table"].rpartition(".")[2], table["dependents"], table["lacks"]) for table in tables] == [
        ("bare", 3, ["description", "columns"]),
        ("orders", 1, ["owner", "columns"]),
        ("odd", 0, ["owner"]),
    ]
    assert (tables[0]["columns"], tables[0]["command"]) == (["b"], "catalog-sync draft dags/sql/dw1/bare.sql")
    assert len(gms.requests) <= 2
    for form in ("text", "markdown"):
        text = project.text("coverage", "--todo", "--format", form).stdout
        assert text.index("draft dags/sql/dw1/bare.sql") < text.index("draft dags/sql/dw1/orders.yml")
    project.cli("coverage", "--todo", "--fail-under", "99", expect=1)


def test_todo_with_no_catalog_says_so(project, unfinished, monkeypatch):
    monkeypatch.delenv("DATAHUB_GMS_URL")
    todo = project.cli("coverage", "--todo").json
    assert todo["from_sql_alone"] and todo["tables"][0]["dependents"] == 2
    assert "No catalog is configured" in project.text("coverage", "--todo").stdout
