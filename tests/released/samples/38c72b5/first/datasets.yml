schemas_from: api
on_removed: withdraw
lineage: true
exclude: ["**/tmp_*"]
sql:
  placeholders: jinja
  functions: {is_backfill: false}
defaults: {project_id: my-project}
rules:
  hidden-markup: error
  long-description: {level: error, max_length: 40}
  sensitive-upstream: {level: error, tags: [pii]}
  sidecar-required: error
directories:
  - path: dw1
    layout: ["dw1/{dataset}/{table}.sql", {path: "dw1/{table}.sql", project_id: my-project, dataset_id: shop}]
datasets:
  - {dataset_id: shop, description: The shop., owners: [data-orders], domain: sales, tags: [core], terms: [Revenue]}
  - {dataset_id: archive, description: Closed years., tags: [core]}
vocabulary:
  tags: [core, gold, pii]
  terms: [Revenue]
  domains: [sales]
  groups: [data-orders]
  properties: [tier]
