# The directories under dags/sql whose sidecars are synced. `scratch` is left out on purpose.
directories:
  - path: staging
    defaults: {dataset_id: staging}
  - path: dw1
    defaults: {dataset_id: analytics, domain: Sales}
    rules: {table-description: error}
  - path: dw2
    defaults: {dataset_id: reporting, domain: Sales, tags: [reporting]}

lineage: true

# For the Jinja in the models.
sql:
  params: {raw_dataset: raw}

defaults:
  owners: [data-platform]

# Created in the catalog when missing.
vocabulary:
  groups: [data-platform, data-orders]
  domains: [Sales]
  tags: [certified, pii, reporting]
  terms:
    - {name: Revenue, description: "What customers paid, with tax and before refunds."}
    - {name: Email, description: An address at which a person can be reached.}
  properties:
    - {name: sla, description: The share of days on which the table is ready by 07:00 UTC.}

rules:
  sidecar-required: error  # stg_events is older than this rule, so catalog-sync-baseline.yml excuses it
  owner-required: error
  known-tags: error
  pii-classification: error
  no-placeholder: error
  type-matches: error
  long-description: warn
  column-in-sidecar: off
