version: 1
table:
  name: legacy
  owners: [data-orders]
  tags: [core]
