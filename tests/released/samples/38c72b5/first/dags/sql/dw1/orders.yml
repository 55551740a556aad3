version: 1
table:
  name: orders
  description: Orders.
  owners: [data-orders]
  domain: sales
  tags: [core, gold]
  terms: [Revenue]
  properties: {tier: first}
columns:
  - {name: id, description: The key.}
  - {name: email}
  - {name: phone, tags: [pii]}
  - {name: note}
