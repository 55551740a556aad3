version: 1
table:
  dataset_id: analytics
  name: fact_orders
  description: One row per order that was not cancelled.
columns:
  - name: order_date
    description: The day of checkout, in UTC.
  - name: status
    description: "`shipped` or `delivered`."
