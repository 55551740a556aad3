SELECT
  order_date,
  COUNT(*) AS orders,
  SUM(amount) AS revenue
FROM analytics.fact_orders
GROUP BY order_date
