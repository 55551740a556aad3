version: 1
table:
  name: stg_orders
  description: The shop's orders, cancelled ones included.
columns:
  - name: amount
    description: In euros, with tax.
