CREATE OR REPLACE VIEW reporting.active_customers
OPTIONS (description = 'Built by the warehouse DAG.')
AS
SELECT
  customer_id,
  contact.country_code,
  order_count
FROM analytics.dim_customers
WHERE order_count > 0
