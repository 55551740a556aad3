# For a project that is too large for one runner. Use it in place of catalog-sync.yaml.
# With dbt or Dataform, copy that file's steps that install the tool into `plan` and `publish`.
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
    permissions: {contents: read, pull-requests: read, id-token: write}
    strategy:
      fail-fast: false
      matrix:
        directory: &directories [dags/sql/dw1, dags/sql/dw2] # every directory of datasets.yml, and none inside another
    outputs:
      jobs: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: OWNER/catalog-sync@COMMIT
        with:
          directory: ${{ matrix.directory }}
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_READ_SERVICE_ACCOUNT }}
        env:
          DATAHUB_GMS_URL: ${{ vars.DATAHUB_GMS_URL }}
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_READ_TOKEN }}
          DATAHUB_CI_KEY: ${{ secrets.DATAHUB_CI_KEY }}
          DATAHUB_FRONTEND_URL: ${{ vars.DATAHUB_FRONTEND_URL }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        continue-on-error: true # the last job says that the report is missing
        with:
          name: report-${{ strategy.job-index }}
          path: .catalog-sync/report.json
          include-hidden-files: true
          overwrite: true

  publish:
    if: github.event_name != 'pull_request' && github.event_name != 'merge_group'
    environment: catalog-sync # holds DATAHUB_GMS_TOKEN; limit it to the default branch in the repository's settings
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: {contents: read, pull-requests: read, id-token: write}
    strategy:
      fail-fast: false
      matrix:
        directory: *directories
    outputs:
      jobs: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - uses: OWNER/catalog-sync@COMMIT
        with:
          directory: ${{ matrix.directory }}
          workload-identity-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          service-account: ${{ vars.GCP_SERVICE_ACCOUNT }}
          force: ${{ inputs.force }}
          paths: ${{ inputs.paths }}
        env:
          DATAHUB_GMS_URL: ${{ vars.DATAHUB_GMS_URL }}
          DATAHUB_GMS_TOKEN: ${{ secrets.DATAHUB_GMS_TOKEN }}
          DATAHUB_CI_KEY: ${{ secrets.DATAHUB_CI_KEY }}
          DATAHUB_FRONTEND_URL: ${{ vars.DATAHUB_FRONTEND_URL }}
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        continue-on-error: true # the last job says that the report is missing
        with:
          name: report-${{ strategy.job-index }}
          path: .catalog-sync/report.json
          include-hidden-files: true
          overwrite: true

  notify:
    needs: [plan, publish]
    if: ${{ !cancelled() && github.event.pull_request.state != 'closed' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true # the next step says what is missing
        with: {pattern: report-*, path: reports}
      - uses: OWNER/catalog-sync@COMMIT
        with:
          reports: reports
          expected-reports: ${{ needs.plan.outputs.jobs || needs.publish.outputs.jobs }}
        env:
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
          SLACK_CHANNEL_ID: ${{ vars.SLACK_CHANNEL_ID }}
