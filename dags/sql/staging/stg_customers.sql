SELECT
  id AS customer_id,
  LOWER(email) AS email,
  UPPER(country) AS country_code,
  signed_up_on
FROM raw.customers
