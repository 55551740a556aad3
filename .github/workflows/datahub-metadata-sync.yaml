name: DataHub metadata sync

# No path filter: it would leave a required check pending, and it sees only the first 3,000 files.
on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled] # edited: a change of the target branch
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 7 * * *"
  workflow_dispatch:
    inputs:
      force:
        description: Clear descriptions even past max_clears
        type: boolean
        default: false
      paths:
        description: Sidecars or folders for which Git wins, comma-separated

permissions: {}

# Everything that publishes shares one group. A run that GitHub drops from its queue is caught up by the next.
concurrency: catalog-sync-${{ github.event.number || github.event.merge_group.head_sha || 'publish' }}

jobs:
  sync:
    if: github.event.pull_request.state != 'closed'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # for the plan comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # act and actionlint do not know the newer `$/`.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          local: true # until this repository has secrets; templates/workflows/ has the real thing
          force: ${{ inputs.force }}
          paths: ${{ inputs.paths }}
        env:
          SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
          SLACK_CHANNEL_ID: ${{ vars.SLACK_CHANNEL_ID }}
