# Runs the contract tests against each catalog's own quickstart, on the runner. It needs no secret.
name: Test on real catalogs

on:
  workflow_dispatch:
    inputs:
      datahub:
        description: The release of DataHub.
        default: v1.6.0
      openmetadata:
        description: The release of OpenMetadata, 1.9 or later.
        default: 2.0.5

permissions:
  contents: read

jobs:
  datahub:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Start DataHub
        env:
          VERSION: ${{ inputs.datahub }}
          DATAHUB_TELEMETRY_ENABLED: "false"
        run: |
          make .venv/.installed
          .venv/bin/datahub docker quickstart --version "$VERSION" --dump-logs-on-failure
      # The quickstart's GMS takes requests with no token.
      - run: make test-live
        env:
          LIVE_DATAHUB_URL: http://localhost:8080

  openmetadata:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    defaults:
      run:
        shell: bash # which sets pipefail
    env:
      LIVE_OPENMETADATA_URL: http://localhost:8585/api
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Start OpenMetadata
        working-directory: ${{ runner.temp }}
        env:
          VERSION: ${{ inputs.openmetadata }}
        run: |
          curl --fail --silent --show-error --location --remote-name \
            "https://github.com/open-metadata/OpenMetadata/releases/download/$VERSION-release/docker-compose.yml"
          docker compose up --detach openmetadata-server  # with what it depends on, which is all but Airflow
      - name: Make a bot, and run the tests
        run: |
          api() {
            curl --fail --silent --show-error --request "$1" "$LIVE_OPENMETADATA_URL/v1/$2" \
              --header "Content-Type: application/json" ${admin:+--header "Authorization: Bearer $admin"} ${3:+--data "$3"}
          }
          # The quickstart's admin has the password `admin`, which is sent in Base64.
          for _ in {1..60}; do
            admin=$(api POST users/login '{"email": "admin@open-metadata.org", "password": "YWRtaW4="}' | jq -r .accessToken) && break
            sleep 10
          done
          [ -n "$admin" ] || { docker logs --tail 200 openmetadata_server; exit 1; }
          rule='{"name": "publish", "effect": "allow", "resources": ["All"], "operations": ["ViewAll", "Create", "EditAll"]}'
          api POST policies "{\"name\": \"catalog-sync\", \"rules\": [$rule]}" > /dev/null
          role=$(api POST roles '{"name": "catalog-sync", "policies": ["catalog-sync"]}' | jq .id)
          user=$(api PUT users "$(jq -n --argjson role "$role" '{
            name: "catalog-sync-bot", email: "catalog-sync-bot@open-metadata.org", isBot: true, roles: [$role],
            authenticationMechanism: {authType: "JWT", config: {JWTTokenExpiry: "OneHour"}}}')" | jq -r .id)
          api POST bots '{"name": "catalog-sync-bot", "botUser": "catalog-sync-bot"}' > /dev/null
          bot=$(api GET "users/token/$user" | jq -r .JWTToken)
          LIVE_OPENMETADATA_TOKEN=$bot LIVE_OPENMETADATA_ADMIN_TOKEN=$admin make test-live
