import pytest


@pytest.fixture
def server(openmetadata, bigquery):
    """OpenMetadata and BigQuery, each with `shop.orders`, as the daily ingestion leaves it."""
    bigquery.add("shop.orders", {"id": "INTEGER", "email": "STRING: A comment", "billing": {"city": "STRING"}})
    city = {"name": "city", "dataType": "STRING"}
    columns = [{"name": "id", "dataType": "INT"}, {"name": "email", "dataType": "STRING", "description": "A comment"}]
    openmetadata.ingest(
        "shop.orders", [*columns, {"name": "billing", "dataType": "STRUCT", "children": [city]}], "Ingested"
    )
    for team in ("data", "finance"):
        openmetadata.add("teams", team, teamType="Group")
    openmetadata.add("users", "ana.lopez", email="ana@example.com")
    return openmetadata
