# An ordinary DataHub recipe. Your daily recipe works here too, and is the surest way to get the same URNs.
source:
  type: postgres
  config:
    host_port: '${POSTGRES_HOST}:${POSTGRES_PORT:-5432}'
    username: '${POSTGRES_USER}'
    password: '${POSTGRES_PASSWORD}'
    database: my-project # without it, each sidecar gives its database as project_id
    # platform_instance: eu # as in the daily recipe
sink:
  type: datahub-rest
  config:
    server: '${DATAHUB_GMS_URL}'
    token: '${DATAHUB_GMS_TOKEN}'
