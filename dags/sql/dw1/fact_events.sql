SELECT
  event_id,
  DATE(occurred_at) AS date,
  customer_id,
  session_id,
  event_name,
  STRUCT(page AS page, items AS items) AS payload,
  experiments,
  CONCAT(event_name, '@', page) AS debug_label
FROM staging.stg_events
