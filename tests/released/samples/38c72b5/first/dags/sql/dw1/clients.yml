version: 1
table:
  name: clients
  description: Who has bought.
