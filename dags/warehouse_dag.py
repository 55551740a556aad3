"""Builds the example warehouse in BigQuery, once a day, with the catalog as a gate before each model."""

from datetime import datetime
from pathlib import Path

from airflow import DAG
from airflow.decorators import task
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

PROJECT = "my-project"
FOLDER = Path(__file__).parent
# catalog-sync needs SQLAlchemy 2, which Airflow 2 and 3.0 do not allow, so it has its own environment on each worker.
PYTHON = "/opt/catalog-sync/bin/python"
# Deploy datasets.yml and templates/ with the DAGs' folder.
OPTIONS = {"project": str(FOLDER), "workspace": "/tmp/catalog-sync"}

# Each model, after those it reads: its dataset, and those inputs.
MODELS = {
    "staging/stg_customers": ("staging", []),
    "staging/stg_orders": ("staging", []),
    "staging/stg_events": ("staging", []),
    "dw1/fact_events": ("analytics", ["stg_events"]),
    "dw1/fact_orders": ("analytics", ["stg_orders", "stg_customers"]),
    "dw1/dim_customers": ("analytics", ["stg_customers", "fact_orders"]),
    "dw2/daily_revenue": ("reporting", ["fact_orders"]),
    "dw2/sales_by_day": ("reporting", ["daily_revenue"]),
    "dw2/active_customers": ("reporting", ["dim_customers"]),
}


# Airflow copies each function's source to the other Python, so it can use only its arguments and its own imports.
@task.external_python(python=PYTHON, expect_airflow=False)
def check(tables: list[str], options: dict[str, str]) -> None:
    from catalog_sync import api

    api.check(tables, **options)


@task.external_python(python=PYTHON, expect_airflow=False)
def test(table: str, options: dict[str, str]) -> None:
    from catalog_sync import api

    api.test([table], **options)


@task.external_python(python=PYTHON, expect_airflow=False)
def catch_up(table: str, options: dict[str, str]) -> None:
    """Publishes what was pending until the table was built."""
    from catalog_sync import api

    api.run([table], catch_up=True, **options)


with DAG(
    "warehouse", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False, params={"raw_dataset": "raw"}
) as dag:
    last, described = {}, set()
    for model, (dataset, inputs) in MODELS.items():
        table = Path(model).name
        sql = (FOLDER / "sql" / f"{model}.sql").read_text()
        query = {"query": sql, "useLegacySql": False}
        if not sql.startswith("CREATE"):
            destination = {"projectId": PROJECT, "datasetId": dataset, "tableId": table}
            query |= {"destinationTable": destination, "writeDisposition": "WRITE_TRUNCATE"}
        first = last[table] = BigQueryInsertJobOperator(
            task_id=table, project_id=PROJECT, configuration={"query": query}
        )
        if gated := [name for name in inputs if name in described]:
            first = check.override(task_id=f"check_{table}_inputs")(gated, OPTIONS)
            first >> last[table]
        [last[name] for name in inputs] >> first
        if (FOLDER / "sql" / f"{model}.yml").exists():
            described.add(table)
            # The catch-up comes first, so that a new table is in the catalog when its results are recorded.
            steps = [
                step.override(task_id=f"{name}_{table}")(table, OPTIONS)
                for name, step in (("catch_up", catch_up), ("test", test))
            ]
            last[table] = last[table] >> steps[0] >> steps[1]
