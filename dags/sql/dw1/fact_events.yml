version: 1
table:
  dataset_id: analytics
  name: fact_events
  description: |
    One row per user action.
columns:
  - name: date
    description: "**[Partition filter]** Event date"
  - name: customer_id
    description: The customer who acted. Null before sign-in.
  - name: session_id            # no description: the catalog keeps its own
  - name: payload.items.sku     # nested fields are dotted
    description: The product's stock keeping unit.
  - name: experiments
    description: The A/B tests that the session took part in.
  - name: debug_label
    description: ""             # empty: the catalog's text is cleared
