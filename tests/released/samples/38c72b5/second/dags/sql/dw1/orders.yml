version: 1
table:
  name: orders
  description: One row per order.
  owners: [data-orders]
  domain: sales
  tags: [core]
  terms: [Revenue]
columns:
  - name: id
    description: The key.
    tests:
      - relationships: {to: shop.recent, field: id, to_filter: id > 0}
  - {name: address, renamed_from: email}
  - {name: phone, tags: [pii]}
  - {name: total, description: Not built yet.}
