version: 1
table:
  name: fact_orders
  description: One row per order that was not cancelled.
  owners: [group:data-orders, {id: "user:oncall@example.com", type: data_steward}]
  classification: internal
  tags: [certified]
  terms: [Revenue]
  links: [{url: "https://example.com/runbooks/orders", label: Runbook}]
  properties: {sla: "99.9%"}
  tests:
    - row_count: {min: 1}
    - condition: {name: positive_amount, sql: amount > 0}
columns:
  - name: order_id
    tests: [not_null, unique]
  - name: customer_id
    tests:
      - relationships: {to: staging.stg_customers, field: customer_id}
  - name: order_date
    description: The day of checkout, in UTC.
  - name: status
    description: "`shipped` or `delivered`."
    tests:
      - accepted_values: {values: [shipped, delivered]}
  - {name: amount, type: NUMERIC, terms: [Revenue]}
