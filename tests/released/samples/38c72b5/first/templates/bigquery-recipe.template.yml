source: {type: bigquery, config: {project_ids: [my-project]}}
sink: {type: datahub-rest, config: {server: "${DATAHUB_GMS_URL}", token: "${DATAHUB_GMS_TOKEN}"}}
