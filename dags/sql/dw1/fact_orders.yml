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
columns:
  - name: order_date
    description: The day of checkout, in UTC.
  - name: status
    description: "`shipped` or `delivered`."
  - {name: amount, type: NUMERIC, terms: [Revenue]}
