SELECT
  c.customer_id,
  STRUCT(c.email AS email, c.country_code AS country_code) AS contact,
  c.signed_up_on,
  COUNT(o.order_id) AS order_count
FROM staging.stg_customers AS c
LEFT JOIN analytics.fact_orders AS o ON o.customer_id = c.customer_id
GROUP BY c.customer_id, c.email, c.country_code, c.signed_up_on
