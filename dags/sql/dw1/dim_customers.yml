version: 1
table:
  dataset_id: analytics
  name: dim_customers
  description: One row per customer.
columns:
  - name: contact.email
    description: In lower case. Not verified.
  - name: order_count
    description: Orders that were not cancelled.
