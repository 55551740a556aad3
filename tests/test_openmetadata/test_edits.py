"""What people enter in OpenMetadata's UI, in the forms that the UI gives it, survives a run."""

import pytest

from project import last_journal
from standins.openmetadata import label

LINK = '<a target="_blank" href="https://x.example">the wiki</a>'


@pytest.mark.parametrize("sanitises", [True, False])
@pytest.mark.parametrize("html", [f'<ul class="list"><li><p>See {LINK}</p></li></ul>', "<p>Use &lt;b&gt; tags</p>"])
def test_undo_puts_back_the_editors_html_as_it_was_stored(project, server, html, sanitises):
    server.sanitises = sanitises
    server.edit("shop.orders", description=html)
    theirs = server.stored("shop.orders")["description"]
    project.model("shop.orders", "Ours")
    project.cli("run")
    project.cli("undo", last_journal(project))
    assert server.stored("shop.orders")["description"] == theirs


def test_a_renamed_table_gets_the_editors_html_as_it_was_stored(project, server, bigquery):
    server.edit("shop.orders", description="<p>Use &lt;b&gt; tags</p>")
    bigquery.add("shop.sales", {"id": "INTEGER"})
    project.model("shop.sales", renamed_from="orders")
    project.cli("run")
    assert server.stored("shop.sales")["description"] == "<p>Use &lt;b&gt; tags</p>"


def test_code_that_the_editor_saved_unchanged_is_no_edit(project, server):
    project.model("shop.orders", "An `ARRAY<STRING>` of ids")
    project.commit()
    project.cli("run")
    server.edit("shop.orders", description="<p>An <code>ARRAY&lt;STRING&gt;</code> of ids</p>")
    assert project.cli("run", "--catch-up").rules == []


def test_the_editors_empty_paragraph_is_no_description(project, server):
    server.edit("shop.orders", "id", description="<p></p>")
    path = project.model("shop.orders")
    project.cli("import", "catalog")
    assert "<p>" not in (project.root / path).read_text()


def test_a_person_who_runs_with_their_own_token_keeps_their_edits(project, server, monkeypatch):
    project.model("shop.orders", columns={"id": "Key"})
    project.commit()
    project.cli("run")
    server.edit("shop.orders", "id", description=None)
    server.tokens["personal-token-0123456789"] = "steward"
    monkeypatch.setenv("OPENMETADATA_TOKEN", "personal-token-0123456789")
    assert project.cli("run", "--catch-up").problem("drift")["value"]["who"] == "steward"
    assert "is not a bot" in project.text("doctor").stdout


def test_an_edge_from_a_table_with_a_dot_in_its_name_stays(project, server):
    server.add("services/databaseServices", "lake", serviceType="Datalake")
    server.add("databases", "default", service="lake")
    server.add("databaseSchemas", "bucket", database="lake.default")
    server.draw(server.add("tables", "orders.csv", databaseSchema="lake.default.bucket", columns=[]), "shop.orders")
    server.ingest("shop.carts", [])
    project.model("shop.orders", upstream=["shop.carts"])
    project.cli("run")
    assert sorted(server.upstreams("shop.orders")) == ["carts", "orders.csv"]


def test_the_connectors_edge_stays_once_somebody_has_described_it(project, server):
    server.ingest("shop.carts", [])
    project.model("shop.orders", upstream=["shop.carts"])
    project.commit()
    project.cli("run")
    server.draw("shop.carts", "shop.orders", source="QueryLineage", description="Only paid carts")
    project.model("shop.orders", upstream=[])
    project.cli("run", "--base", "HEAD")
    assert list(server.upstreams("shop.orders")) == ["carts"]


@pytest.fixture
def term(server):
    """A term that brings the tag `PII.Sensitive` with it."""
    server.add("glossaries", "People", description="")
    server.add("glossaryTerms", "Email", glossary="People", description="")["tags"] = [label("PII.Sensitive")]
    return label("People.Email", "Glossary")


def test_a_tag_that_clashes_with_one_that_a_listed_term_brings_is_caught_in_the_plan(project, server, term):
    project.model("shop.orders", tags=["NonSensitive"], terms=["Email"])
    assert "mutually exclusive" in project.cli("plan", expect=1).problem("invalid-value")["message"]


@pytest.mark.parametrize("listed", ["tags", "terms"])
def test_a_clash_between_our_tag_and_their_term_or_the_reverse_is_drift(project, server, term, listed):
    server.edit("shop.orders", tags=[term if listed == "tags" else label("PII.NonSensitive")])
    project.model("shop.orders", "Orders", **{listed: ["NonSensitive" if listed == "tags" else "Email"]})
    assert project.cli("run").rules == ["drift"] and server.stored("shop.orders")["description"] == "Orders"


FOLDING = (1, 12, 14)  # our writes carry no version there, so a new column and its text are stored as one change


@pytest.mark.parametrize("version", [FOLDING, (2, 0, 7)])
@pytest.mark.parametrize("how", ["undo", "withdraw"])
def test_our_text_on_a_column_that_the_same_run_added_is_taken_back(project, server, bigquery, version, how):
    server.version = version
    project.config(on_removed="withdraw")
    bigquery.add("shop.orders", {"id": "INTEGER", "new": "STRING", "other": "STRING: A comment"})
    project.model("shop.orders", columns={"new": "Ours", "other": "Ours"})
    project.commit()
    assert project.cli("run", "--catch-up").rules == []
    project.model("shop.orders")
    project.cli(*(("undo", last_journal(project)) if how == "undo" else ("run", "--base", "HEAD")))
    texts = [column.get("description") for column in server.stored("shop.orders")["columns"][-2:]]
    assert texts == [None, None if version == FOLDING else "A comment"]


@pytest.mark.parametrize("later_version", [FOLDING, (2, 0, 7)])
def test_what_a_rename_brings_to_a_column_that_the_same_run_added_stays_theirs(
    project, server, bigquery, later_version
):
    server.version = FOLDING
    server.edit("shop.orders", "id", description="Theirs")
    bigquery.add("shop.orders", {"key": "INTEGER"})
    project.model("shop.orders", columns={"key": {"renamed_from": "id"}})
    project.commit()
    project.cli("run")
    server.version = later_version
    project.model("shop.orders", columns={"key": {"renamed_from": "id", "description": "Ours"}})
    project.commit()
    assert project.cli("run", "--catch-up").rules == ["drift"]
    assert server.stored("shop.orders")["columns"][-1]["description"] == "Theirs"
