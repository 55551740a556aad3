version: 1
table:
  name: stg_orders
  description: The shop's orders, cancelled ones included.
  upstream: [postgres:shop.raw.orders]
columns:
  - name: amount
    description: In euros, with tax.
