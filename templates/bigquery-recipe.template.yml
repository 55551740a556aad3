# An ordinary DataHub recipe. Your daily recipe works here too, and is the surest way to get the same URNs.
source:
  type: bigquery
  config:
    project_ids: [my-project]
    include_table_lineage: false
    include_usage_statistics: false
    profiling: {enabled: false}
    table_pattern:
      allow:
        __TABLE_PATTERN_ALLOW__
sink:
  type: datahub-rest
  config:
    server: '${DATAHUB_GMS_URL}'
    token: '${DATAHUB_GMS_TOKEN}'
