from catalog_sync.warehouses.bigquery.platform import BigQuery

__all__ = ["BigQuery"]
