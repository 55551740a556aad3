# The JSON Schemas of the files that people write. Error messages quote the first of `examples`, or else `default`.
parts:
  - &text {type: string, pattern: '\S'}
  - &object {type: object, additionalProperties: false, patternProperties: {"^x-": {}}}
  - &text_or_object {<<: *object, type: [string, object], pattern: '\S'}
  - &one_or_several {type: [string, array], pattern: '\S'}
  - &count {type: integer, minimum: 0}
  - &switch {type: boolean, examples: [true]}

sidecar:
  $schema: &draft https://json-schema.org/draft/2020-12/schema
  title: catalog-sync sidecar
  description: Describes the table that the SQL file beside it builds.
  <<: *object
  required: [version, table]
  properties:
    version: {description: The version of this format., type: integer, const: 1}
    table:
      <<: *object
      description: Which table this is, and what the catalog should say of it.
      examples: ["{dataset_id: analytics, name: fact_events}"]
      required: [name]
      properties:
        project_id: {<<: *text, description: Needed when it is not the recipe's only project., examples: [my-project]}
        dataset_id: {<<: *text, description: "The dataset, unless the directory's defaults give it.", examples: [analytics]}
        name: {<<: *text, description: The table or view., examples: [fact_events]}
        renamed_from: {<<: *text, description: "Its earlier NAME or DATASET.NAME, whose edits it takes over.", examples: [events]}
        external: {<<: *switch, description: True when no SQL file here builds the table.}
        description: &description {description: 'Text sets it, "" clears it, and no key keeps it.', type: string}
        confirmed: &confirmed {<<: *text, description: Any new value says that the description is still true., examples: ["2027-01-02"]}
        owners: &owners
          description: group:NAME or user:NAME. A bare name is a group.
          type: array
          examples: ["[group:data-orders]"]
          items:
            <<: *text_or_object
            examples: ["group:data-orders"]
            required: [id]
            properties: {id: {<<: *text, examples: ["user:jo@example.com"]}, type: {<<: *text, examples: [data_steward]}}
        domain: &domain {description: 'A URN, id or name. "" clears it.', type: string}
        classification: {description: How sensitive the data is. "" clears it., type: string}
        tags: &tags
          description: Adds these, and removes those that this tool added before.
          type: array
          examples: ["[pii]"]
          items: {<<: *text, examples: [pii]}
        terms: &terms {description: Glossary terms., type: array, examples: ["[Revenue]"], items: {<<: *text, examples: [Revenue]}}
        links: &links
          description: Pages about it, such as a runbook.
          type: array
          examples: ["[{url: https://example.com/runbook, label: Runbook}]"]
          items:
            <<: *object
            examples: ["{url: https://example.com/runbook, label: Runbook}"]
            required: [url, label]
            properties:
              url: {type: string, pattern: '^https?://\S+$', examples: ["https://example.com/runbook"]}
              label: {<<: *text, examples: [Runbook]}
        deprecated:
          <<: *object
          description: True when people should stop using the table. A mapping also means true.
          type: [boolean, object]
          examples: [true]
          properties:
            note: {description: Why. "" clears it., type: string}
            replacement: {description: 'DATASET.TABLE, or a URN. "" clears it.', type: string}
        properties:
          description: Structured properties, by name.
          type: object
          examples: ['{sla: "99.9%"}']
          additionalProperties: {type: string}
        upstream:
          description: "Inputs that the SQL cannot show: [PLATFORM:]NAME, or a URN."
          type: array
          examples: ["[postgres:shop.raw.orders]"]
          items:
            type: string
            pattern: '^(urn:li:dataset:\(urn:li:dataPlatform:[^,]+,.+,[A-Z_]+\)|(?!urn:)[^(),\s][^(),]*)$'
            examples: ["postgres:shop.raw.orders"]
        tests:
          description: Data tests of the whole table.
          type: array
          examples: ["[row_count: {min: 1}]"]
          items:
            <<: *object
            examples: ["row_count: {min: 1}"]
            minProperties: 1
            not:
              type: object
              anyOf: [required: [row_count, freshness], required: [row_count, condition], required: [freshness, condition]]
            properties:
              row_count:
                <<: *object
                examples: ["{min: 1}"]
                properties: {min: {<<: *count, examples: [1]}, max: {<<: *count, examples: [1000000]}}
                anyOf: [required: [min], required: [max]]
              freshness:
                <<: *object
                examples: ["{column: updated_at, max_age: 26h}"]
                required: [column, max_age]
                properties:
                  column: {<<: *text, examples: [updated_at]}
                  max_age: {type: string, pattern: "^[0-9]{1,5} ?[smhdw]$", examples: [26h]}
              condition:
                <<: *object
                examples: ["{sql: amount >= 0}"]
                required: [sql]
                properties: {sql: {<<: *text, examples: [amount >= 0]}, name: {<<: *text, examples: [positive_amount]}}
        test_filter: {<<: *text, description: "The rows that the tests read, as SQL.", examples: [date >= CURRENT_DATE() - 3]}
    columns:
      description: The table's columns. One that is not listed keeps what the catalog has.
      type: array
      examples: ["[{name: user_id, description: Who acted}]"]
      items:
        <<: *object
        examples: ["name: user_id"]
        required: [name]
        properties:
          name: {<<: *text, description: Nested fields are dotted. Case is ignored., examples: [user_id]}
          description: *description
          confirmed: *confirmed
          renamed_from: {<<: *text, description: "Its earlier name, whose edits it takes over.", examples: [uid]}
          tests:
            description: Data tests, in dbt's words.
            type: array
            examples: ["[not_null, unique]"]
            items:
              <<: *text_or_object
              examples: [not_null]
              pattern: ^(not_null|unique)$
              minProperties: 1
              not: {type: object, required: [accepted_values, relationships]}
              properties:
                accepted_values:
                  <<: *object
                  examples: ["{values: [open, paid]}"]
                  required: [values]
                  properties:
                    values: {type: array, minItems: 1, examples: ["[open, paid]"], items: {type: string, examples: [open]}}
                relationships:
                  <<: *object
                  examples: ["{to: analytics.customers, field: id}"]
                  required: [to, field]
                  properties:
                    to: {<<: *text, examples: [analytics.customers]}
                    field: {<<: *text, examples: [id]}
                    to_filter:
                      <<: *text
                      description: The parent's rows that the test reads, as SQL.
                      examples: [day >= CURRENT_DATE() - 30]
          type: {<<: *text, description: An expectation. It is never written., examples: [STRING]}
          tags: *tags
          terms: *terms

# `rules` is filled in from the rules themselves. Each `default` is the one that applies, and `make docs` copies it
# into the manual with its `description`.
datasets:
  $schema: *draft
  title: datasets.yml, long form
  <<: *object
  required: [directories]
  properties:
    root: {<<: *text, description: The folder that holds the models., default: dags/sql}
    actor:
      description: The user that DataHub shows as the author of published text.
      type: string
      pattern: '^urn:li:corpuser:[^\s(),]+$'
      default: urn:li:corpuser:datahub-ci
    catalog:
      <<: *object
      description: "The catalog is DataHub, unless this is `{type: openmetadata, service: NAME}`."
      examples: ["{type: openmetadata, service: bigquery_prod}"]
      required: [type]
      properties:
        type: {enum: [datahub, openmetadata], examples: [openmetadata]}
        service: {<<: *text, examples: [bigquery_prod]}
    max_clears: {<<: *count, description: How many values a run may clear without `--force`., default: 50}
    pending_days:
      <<: *count
      description: How long a name may wait to be built before the action's scheduled and manual runs fail.
      default: 7
    docs:
      description: More folders or files with shared text, from the repository's root.
      type: array
      examples: ["[docs/shared]"]
      items: *text
    max_bytes_billed:
      description: How many bytes a data test's query may read.
      type: integer
      minimum: 1
      default: 10000000000
    schemas_from:
      description: With `queries`, BigQuery's schemas are read by query jobs, and not from its API.
      enum: [api, queries]
      default: api
    on_drift:
      description: With `overwrite`, every run replaces edits made in the catalog.
      enum: [report, overwrite]
      default: report
    <<: &for_each_directory
      recipe:
        <<: *text
        description: The recipe template, from the repository's root or beside `datasets.yml`.
        default: templates/bigquery-recipe.template.yml
      layout:
        <<: *one_or_several
        description: Patterns that say which files are models, and name their tables.
        examples: ['["{dataset}/{table}.sql"]']
        items:
          <<: *text_or_object
          examples: ['"{table}.sql"']
          required: [path]
          properties:
            path: {<<: *text, examples: ['"{dataset}/{table}.sql"']}
            project_id: {<<: *text, examples: [my-project]}
            dataset_id: {<<: *text, examples: ['"raw_{dataset}"']}
      exclude:
        <<: *one_or_several
        description: Files to leave out, written as in `.gitignore`.
        examples: ['["**/tmp_*"]']
        items: {<<: *text, examples: [scratch/]}
      on_removed:
        description: With `withdraw`, deleting a key or a sidecar removes its values from the catalog.
        enum: [keep, withdraw]
        default: keep
      manifest:
        <<: *text
        description: The saved output of dbt or Dataform, to read in place of running the tool.
        examples: [target/manifest.json]
      lineage: {<<: *switch, description: Whether to publish lineage from the SQL., default: false}
      inherit: {<<: *switch, description: Whether a copied column takes its source's description., default: false}
      persist_docs: {<<: *switch, description: Whether to copy descriptions into BigQuery too., default: false}
      rules:
        description: The level and options of each rule.
        type: object
        examples: ["{owner-required: error}"]
        additionalProperties: false
        properties: {}
      sql:
        <<: *object
        description: Values for templated SQL.
        examples: ["{params: {dataset: analytics}}"]
        properties:
          params: {type: object, examples: ["{dataset: analytics}"]}
          vars: {type: object, examples: ["{project: my-project}"]}
          values: {type: object, examples: ["{flavour: ecc}"]}
          functions: {type: object, examples: ["{is_init: false}"]}
          placeholders: {enum: [jinja, format, dollar]}
          default_dataset: {<<: *text, examples: [analytics]}
      defaults:
        <<: *object
        description: Values that every sidecar gets, such as its dataset and owners.
        examples: ["{dataset_id: analytics}"]
        properties:
          project_id: {<<: *text, examples: [my-project]}
          dataset_id: {<<: *text, examples: [analytics]}
          domain: {<<: *text, examples: [sales]}
          owners: *owners
          tags: *tags
          columns:
            type: array
            examples: ["[{name: user_id, description: The person who acted.}]"]
            items:
              <<: *object
              examples: ["name: user_id"]
              required: [name]
              properties: {name: {<<: *text, examples: [user_id]}, description: *description, tags: *tags, terms: *terms}
    directories:
      description: The folders to sync, as paths under `root`. `.` is the root itself.
      type: array
      examples: ["[dw1, dw2]"]
      items:
        <<: *text_or_object
        examples: [dw1]
        required: [path]
        properties: {path: {<<: *text, examples: [dw1]}, <<: *for_each_directory}
    datasets:
      description: Descriptions of whole datasets.
      type: array
      examples: ["[{dataset_id: analytics, description: Reporting tables.}]"]
      items:
        <<: *object
        examples: ["dataset_id: analytics"]
        required: [dataset_id]
        properties:
          project_id: {<<: *text, examples: [my-project]}
          dataset_id: {<<: *text, examples: [analytics]}
          recipe: {<<: *text, examples: [templates/bigquery-recipe.template.yml]}
          description: *description
          owners: *owners
          domain: *domain
          tags: *tags
          terms: *terms
          links: *links
    vocabulary:
      <<: *object
      description: Tags, terms, domains, groups and properties to create if the catalog lacks them.
      examples: ["{tags: [pii]}"]
      properties:
        tags: &declared
          type: array
          examples: ["[sales]"]
          items: &one_declared
            <<: [&declared_name {pattern: '^(?!urn:)\S', examples: [sales]}, *text_or_object]
            required: [name]
            properties: {name: {<<: *declared_name, type: string}, description: {type: string}}
        terms: *declared
        domains: *declared
        groups: *declared
        properties:
          type: array
          examples: ["[sla]"]
          items:
            <<: [&property_name {pattern: "^[A-Za-z0-9_.-]+$", examples: [sla]}, *one_declared]
            properties:
              name: {<<: *property_name, type: string}
              description: {type: string}
              type: {enum: [string, number, date], examples: [string]}
              values: {type: array, examples: ["[gold, silver]"], items: {<<: *text, examples: [gold]}}

baseline:
  $schema: *draft
  title: catalog-sync-baseline.yml
  type: object
  required: [version, violations]
  additionalProperties: false
  properties:
    version: {type: integer, const: 1}
    violations:
      type: object
      examples: ["{}"]
      additionalProperties:
        type: object
        examples: ["{analytics.orders: [(table)]}"]
        additionalProperties: {type: array, examples: ["[(table)]"], items: {type: string}}
