version: 1
table:
  name: orders
  description: ""
  owners: []
  domain: ""
  classification: ""
  tags: []
  terms: []
  links: []
  deprecated: false
  properties: {sla: "", retention_days: "", reviewed: "", tier: ""}
  upstream: []
  tests: []
columns:
  - {name: id, description: "", tests: []}
  - {name: email, description: "", tags: [], terms: []}
  - {name: billing.city, description: ""}
