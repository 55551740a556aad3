x-free: anything
root: dags/sql
recipe: templates/bigquery-recipe.template.yml
docs: [shared]
actor: urn:li:corpuser:publisher
max_clears: 40
pending_days: 5
max_bytes_billed: 1000000
on_drift: report
lineage: false
persist_docs: false
sql:
  params: {dataset: shop}
  vars: {project: my-project}
  values: {table: customers}
  default_dataset: shop
defaults: {project_id: my-project, owners: [data-platform]}
rules:
  sidecar-required: error
  column-in-sidecar: off
directories:
  - path: dw1
    recipe: templates/bigquery-recipe.template.yml
    defaults: {dataset_id: shop, domain: sales, tags: [core]}
    rules: {table-description: {level: warn, min_length: 10}}
    sql: {params: {column: id}}
    lineage: true
    persist_docs: true
vocabulary:
  tags: [core, pii, gold, {name: certified, description: Checked by its owner.}]
  terms: [Email, Margin, {name: Revenue, description: What customers paid.}]
  domains: [sales, {name: finance, description: Money.}]
  groups: [data-platform, {name: data-orders, description: The orders team.}]
  properties:
    - sla
    - {name: retention_days, type: number, description: How long rows are kept.}
    - {name: reviewed, type: date}
    - {name: tier, values: [gold, silver]}
