name: Catalog sync
on:
  pull_request: {types: [opened, synchronize, reopened, edited, labeled, unlabeled]}
  merge_group:
  push: {branches: [main]}
  schedule: [cron: "17 7 * * *"]
  workflow_dispatch: {inputs: {force: {type: boolean}, paths: {type: string}}}
permissions: {}
concurrency: catalog-sync-${{ github.event.number || github.event.merge_group.head_sha || 'publish' }}
jobs:
  # Anybody who can push a branch can use this job's secrets, so they must not be able to change the catalog.
  plan:
    if: github.event.pull_request.state == 'open' || github.event_name == 'merge_group'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: {contents: read, pull-requests: write, id-token: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: OWNER/catalog-sync@COMMIT
        with:
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_READ_SERVICE_ACCOUNT }}
        env:
          DATAHUB_GMS_URL: ${{ vars.DATAHUB_GMS_URL }}
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_READ_TOKEN }}
          DATAHUB_CI_KEY: ${{ secrets.DATAHUB_CI_KEY }}
          DATAHUB_FRONTEND_URL: ${{ vars.DATAHUB_FRONTEND_URL }}
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
          SLACK_CHANNEL_ID: ${{ vars.SLACK_CHANNEL_ID }}

  publish:
    if: github.event_name != 'pull_request' && github.event_name != 'merge_group'
    environment: catalog-sync # holds DATAHUB_GMS_TOKEN; limit it to the default branch in the repository's settings
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: {contents: read, pull-requests: read, id-token: write}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: OWNER/catalog-sync@COMMIT
        with:
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_SERVICE_ACCOUNT }}
          force: ${{ inputs.force }}
          paths: ${{ inputs.paths }}
        env:
          DATAHUB_GMS_URL: ${{ vars.DATAHUB_GMS_URL }}
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_GMS_TOKEN }}
          DATAHUB_CI_KEY: ${{ secrets.DATAHUB_CI_KEY }}
          DATAHUB_FRONTEND_URL: ${{ vars.DATAHUB_FRONTEND_URL }}
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
          SLACK_CHANNEL_ID: ${{ vars.SLACK_CHANNEL_ID }}
