version: 1
table:
  name: orders
  description: One row per paid order.
  owners: [data-platform, {id: "user:oncall@example.com", type: business_owner}]
  domain: sales
  classification: internal
  tags: [gold]
  terms: [Margin]
  links: [{url: "https://example.com/runbook", label: Guide}, {url: "https://example.com/chart", label: Chart}]
  deprecated: {note: Use recent., replacement: shop.recent}
  properties: {sla: "99%", retention_days: 60, reviewed: 2026-02-05, tier: silver}
  upstream: ["postgres:shop.raw.payments"]
  test_filter: id > 1
  tests:
    - row_count: {min: 2}
    - freshness: {column: placed, max_age: 2d}
    - condition: {sql: id < 9, name: small_id}
columns:
  - name: id
    description: The order's number.
    tests: [not_null, accepted_values: {values: [1, 2, 3]}]
  - {name: email, description: The buyer's address., tags: [gold], terms: [Margin]}
  - {name: billing.city, description: The buyer's city.}
