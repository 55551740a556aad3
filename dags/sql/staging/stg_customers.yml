version: 1
table:
  name: stg_customers
  description: The shop's customers, with email addresses and countries normalised.
columns:
  - name: customer_id
    description: The shop's own id.
  - name: country_code
    description: ISO 3166-1 alpha-2.
