version: 1
table:
  name: daily_revenue
  description: Revenue by day. Days without an order have no row.
columns:
  - name: revenue
    description: In euros, with tax and before refunds.
