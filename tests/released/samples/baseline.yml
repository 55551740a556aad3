# Violations that do not fail a build, by rule and table. Written by `catalog-sync validate --update-baseline`.
version: 1
violations:
  sidecar-required:
    "dags/sql/dw1/legacy.sql": ["(table)"]
  table-description:
    "my-project.shop.recent": ["(table)"]
