version: 1
table:
  name: customers
  renamed_from: clients
  description: Who has bought.
