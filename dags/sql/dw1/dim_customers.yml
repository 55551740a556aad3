version: 1
table:
  name: dim_customers
  description: One row per customer who signed up.
  classification: confidential
columns:
  - name: contact.email
    description: In lower case. Not verified.
    type: STRING
    tags: [pii]
    terms: [Email]
  - name: order_count
    description: Orders that were not cancelled.
