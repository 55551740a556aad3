SELECT
  event_id,
  ARRAY_LENGTH(payload.items) AS basket_size
FROM analytics.fact_events
WHERE event_name = 'purchase'
