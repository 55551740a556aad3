# Violations that do not fail a build, by rule and table. Written by `catalog-sync validate --update-baseline`.
version: 1
violations:
  hidden-markup:
    "my-project.shop.recent": ["(table)"]
  sensitive-upstream:
    "my-project.shop.recent": ["phone(pii)"]
