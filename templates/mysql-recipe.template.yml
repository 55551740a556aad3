# An ordinary DataHub recipe. Your daily recipe works here too, and is the surest way to get the same URNs.
source:
  type: mysql
  config:
    host_port: '${MYSQL_HOST}:${MYSQL_PORT:-3306}'
    username: '${MYSQL_USER}'
    password: '${MYSQL_PASSWORD}'
    # platform_instance: eu # as in the daily recipe
sink:
  type: datahub-rest
  config:
    server: '${DATAHUB_GMS_URL}'
    token: '${DATAHUB_GMS_TOKEN}'
