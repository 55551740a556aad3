import pytest

from .runs import Runs


@pytest.fixture
def runs(project, monkeypatch):
    return Runs(project, monkeypatch)


@pytest.fixture
def shop(project, ui, bigquery, runs, set_up_once):
    """`report` copies from `orders`, which copies from `hits`. Only the catalog knows `hits`. `users` stands apart."""

    def publish():
        for table in ("hits", "orders", "report", "users"):
            ui.ingest(table, ["id", "email"])
            bigquery.add(f"shop.{table}", {"id": "STRING", "email": "STRING"})
        project.config(inherit=True, lineage=True)
        project.model("shop.orders", "Orders.", {"id": "The key."}, sql="SELECT id, email FROM shop.hits")
        project.model("shop.report", "A report.", sql="SELECT id, email FROM shop.orders")
        project.model("shop.users", "Users.", {"email": "Theirs."}, sql="SELECT '' AS id, '' AS email")
        project.commit()
        project.cli("run", "--catch-up")

    set_up_once(publish)
