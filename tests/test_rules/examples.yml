# For each rule, a sidecar that breaks it and one that keeps it. They leave out `version: 1`, and take their dataset
# from the defaults. A comment that starts with a file's name gives that file's content.
sidecar-required:
  wrong: |
    # orders.sql, and no orders.yml
  right: |
    table: {name: orders}
name-matches-file:
  wrong: |
    table: {name: orders_v2}
  right: |
    table: {name: orders}
stale-sidecar:
  wrong: |
    # orders.sql: SELECT amount * 100 AS paid FROM raw.orders
    table: {name: orders}
    columns: [{name: paid, description: In euros.}]
  right: |
    # orders.sql: SELECT amount * 100 AS paid FROM raw.orders
    table: {name: orders}
    columns: [{name: paid, description: In cents.}]
table-description:
  wrong: |
    table: {name: orders, description: Orders}
  right: |
    table: {name: orders, description: One row per paid order.}
column-description:
  wrong: |
    table: {name: orders}  # it has id and email
    columns: [{name: id, description: The order number.}]
  right: |
    table: {name: orders}
    columns: [{name: id, description: The order number.}, {name: email, description: Where receipts go.}]
no-placeholder:
  wrong: |
    table: {name: orders, description: "TODO: ask finance"}
  right: |
    table: {name: orders, description: One row per paid order.}
long-description:
  wrong: |
    table: {name: orders}
    columns:
      - name: email
        description: >
          This column, which was added when the shop moved to the new checkout in the spring, holds the address that the
          customer typed. It is not verified.
  right: |
    table: {name: orders}
    columns: [{name: email, description: The address typed at checkout. Not verified.}]
hidden-markup:
  wrong: |
    table: {name: orders, description: "Its labels are an ARRAY<STRING>."}  # readers see "an ARRAY."
  right: |
    table: {name: orders, description: "Its labels are an <code>ARRAY&lt;STRING></code>."}
owner-required:
  wrong: |
    table: {name: orders}
  right: |
    table: {name: orders, owners: [data-orders]}
group-owners:
  wrong: |
    table: {name: orders, owners: ["user:oncall@example.com"]}
  right: |
    table: {name: orders, owners: [group:data-orders]}
known-classification:
  wrong: |
    table: {name: orders, classification: secret}
  right: |
    table: {name: orders, classification: restricted}
known-tags:
  wrong: |
    table: {name: orders, tags: [gold]}
  right: |
    table: {name: orders, tags: [certified]}
pii-classification:
  wrong: |
    table: {name: orders, classification: internal}
    columns: [{name: email, tags: [pii]}]
  right: |
    table: {name: orders, classification: confidential}
    columns: [{name: email, tags: [pii]}]
sensitive-upstream:
  wrong: |
    # customers.yml: {table: {name: customers, external: true}, columns: [{name: email, tags: [pii]}]}
    # orders.sql: SELECT id, LOWER(email) AS email FROM shop.customers
    table: {name: orders}
  right: |
    # orders.sql: SELECT id, LOWER(email) AS email FROM shop.customers
    table: {name: orders}
    columns: [{name: id}, {name: email, tags: [pii]}]
valid-type:
  wrong: |
    table: {name: orders}
    columns: [{name: email, type: VARCHAR}]
  right: |
    table: {name: orders}
    columns: [{name: email, type: STRING}]
type-matches:
  wrong: |
    table: {name: orders}
    columns: [{name: id, type: STRING}]
  right: |
    table: {name: orders}
    columns: [{name: id, type: INT64}]
sql-understood:
  wrong: |
    # orders.sql: SELECT id FROM `{{ params.not_in_datasets_yml }}.orders`
    table: {name: orders}
  right: |
    # orders.sql: SELECT id FROM raw.orders WHERE day = '{{ ds }}'
    table: {name: orders}
column-in-sql:
  wrong: |
    # orders.sql: SELECT id, email FROM raw.orders
    table: {name: orders}
    columns: [{name: emial}]
  right: |
    # orders.sql: SELECT id, email FROM raw.orders
    table: {name: orders}
    columns: [{name: email}]
column-in-sidecar:
  wrong: |
    # orders.sql: SELECT id, email FROM raw.orders
    table: {name: orders}
    columns: [{name: id}]
  right: |
    # orders.sql: SELECT id, email FROM raw.orders
    table: {name: orders}
    columns: [{name: id}, {name: email}]
