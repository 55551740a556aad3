"""The project that the samples of release 0.1.0 come from."""

from pathlib import Path

from project import tags, urn

SAMPLES = Path(__file__).parent / "samples"
ORDERS, SIDECAR = urn("shop.orders"), "dags/sql/dw1/orders.yml"


def sample(name):
    return (SAMPLES / name).read_text()


def build(project, gms, bigquery):
    """Commit a project that uses every key. Nothing is published yet, but a steward has edited `orders`."""
    columns = {"id": "INTEGER", "email": "STRING", "placed": "TIMESTAMP", "billing": {"city": "STRING"}}
    bigquery.add("shop.customers", columns)
    bigquery.add("shop.orders", columns)
    bigquery.add("shop.recent", {"email": "STRING"})
    bigquery.add("shop.legacy", {"id": "INTEGER: The key"})
    bigquery.data.database.execute(
        "CREATE SCHEMA shop; CREATE TABLE shop.customers AS SELECT range AS id FROM range(1, 3);"
        "CREATE TABLE shop.orders AS SELECT id, now()::TIMESTAMP AS placed FROM shop.customers"
    )
    gms.put("urn:li:corpuser:oncall@example.com", "corpUserInfo", {"active": True})
    gms.put(ORDERS, "editableDatasetProperties", {"description": "A steward's text."})
    gms.put(ORDERS, "globalTags", tags("theirs"))
    project.write("datasets.yml", sample("datasets-long.yml"))
    project.write("catalog-sync-baseline.yml", sample("baseline.yml"))
    project.write("shared/text.md", "{% docs id %}The order's key.{% enddocs %}")
    project.write(SIDECAR, sample("sidecar.yml"))
    project.write("dags/sql/dw1/orders.sql", "SELECT id, email, placed, billing FROM {{ params.dataset }}.customers")
    project.write("dags/sql/dw1/legacy.sql", "SELECT 1 AS id")
    project.model("shop.customers", "One row per customer.", sql=None, external=True)
    project.model("shop.recent", "Short", sql="SELECT email FROM shop.orders")
    project.commit()
