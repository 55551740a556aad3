"""Builds the example warehouse in BigQuery, once a day."""

from datetime import datetime
from pathlib import Path

from airflow import DAG
from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

PROJECT = "my-project"
SQL = Path(__file__).parent / "sql"

# Each model, after those it reads: its dataset, and those inputs.
MODELS = {
    "staging/stg_customers": ("staging", []),
    "staging/stg_orders": ("staging", []),
    "staging/stg_events": ("staging", []),
    "dw1/fact_events": ("analytics", ["stg_events"]),
    "dw1/fact_orders": ("analytics", ["stg_orders"]),
    "dw1/dim_customers": ("analytics", ["stg_customers", "fact_orders"]),
    "dw2/daily_revenue": ("reporting", ["fact_orders"]),
    "dw2/sales_by_day": ("reporting", ["daily_revenue"]),
    "dw2/active_customers": ("reporting", ["dim_customers"]),
}

with DAG("warehouse", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=False) as dag:
    for model, (dataset, inputs) in MODELS.items():
        table = Path(model).name
        sql = (SQL / f"{model}.sql").read_text()
        query = {"query": sql, "useLegacySql": False}
        if not sql.startswith("CREATE"):
            destination = {"projectId": PROJECT, "datasetId": dataset, "tableId": table}
            query |= {"destinationTable": destination, "writeDisposition": "WRITE_TRUNCATE"}
        task = BigQueryInsertJobOperator(task_id=table, project_id=PROJECT, configuration={"query": query})
        task.set_upstream([dag.get_task(name) for name in inputs])
