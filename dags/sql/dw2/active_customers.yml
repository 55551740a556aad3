version: 1
table:
  dataset_id: reporting
  name: active_customers
  description: Customers with at least one order. Holds no contact details, so any dashboard may read it.
