SELECT
  id AS order_id,
  customer_id,
  CAST(ordered_at AS TIMESTAMP) AS ordered_at,
  status,
  CAST(amount_cents / 100 AS NUMERIC) AS amount
FROM `{{ params.raw_dataset }}.orders`
WHERE DATE(ordered_at) <= '{{ ds }}'
