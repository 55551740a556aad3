version: 1
table:
  name: active_customers
  description: Customers with at least one order. Holds no contact details, so any dashboard may read it.
