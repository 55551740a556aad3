version: 1
x-free: anything
table:
  project_id: my-project
  dataset_id: shop
  name: orders
  external: false
  description: One row per order.
  owners: [group:data-orders, {id: "user:oncall@example.com", type: data_steward}]
  domain: finance
  classification: confidential
  tags: [certified]
  terms: [Revenue]
  links: [{url: "https://example.com/runbook", label: Runbook}]
  deprecated: {note: Use customers., replacement: shop.customers}
  properties: {sla: "99.9%", retention_days: 30, reviewed: 2026-01-05, tier: gold}
  upstream: ["postgres:shop.raw.orders"]
  test_filter: id > 0
  tests:
    - row_count: {min: 1, max: 10}
    - freshness: {column: placed, max_age: 26h}
    - condition: {sql: id < 2, name: small_id}
columns:
  - name: id
    description: '{{ doc("id") }}'
    type: INT64
    tests:
      - not_null
      - unique
      - accepted_values: {values: [1, 2]}
      - relationships: {to: shop.customers, field: id}
  - name: email
    description: Where the receipt went.
    tags: [pii]
    terms: [Email]
  - name: billing.city
    description: The city on the invoice.
