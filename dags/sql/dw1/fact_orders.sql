SELECT
  order_id,
  customer_id,
  DATE(ordered_at) AS order_date,
  status,
  amount
FROM staging.stg_orders
WHERE status != 'cancelled'
