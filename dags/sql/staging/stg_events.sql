SELECT
  id AS event_id,
  CAST(`at` AS TIMESTAMP) AS occurred_at,
  customer_id,
  session AS session_id,
  name AS event_name,
  page,
  items,
  experiments
FROM raw.events
