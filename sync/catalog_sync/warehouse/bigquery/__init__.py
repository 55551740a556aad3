from catalog_sync.warehouse.bigquery.platform import BigQuery

__all__ = ["BigQuery"]
