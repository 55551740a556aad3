name: catalog-sync
description: Plans catalog changes on a pull request, and publishes them to DataHub or OpenMetadata after the merge.

inputs:
  branch:
    description: The branch that publishes. By default, the repository's default branch.
  environment:
    description: DataHub's env, such as DEV. The recipe template reads it as CATALOG_SYNC_ENV.
  publish-on:
    description: With `pull-request`, an open pull request publishes too.
    default: push
  force:
    description: Clear descriptions even past max_clears.
    default: "false"
  paths:
    description: In a manual run, comma-separated sidecars or folders to sync in place of the catch-up. Git wins for them.
  directory:
    description: In a matrix, the folder that this job syncs. It leaves a report, and neither comments nor posts.
  reports:
    description: After a matrix, the folder with its reports. They are merged and delivered, and nothing is synced.
  expected-reports:
    description: With `reports`, the number of jobs. A missing report is delivered as a failure.
  fail-on-pending:
    description: Fail if a table or column is not built yet.
    default: "false"
  propose-edits:
    description: In a scheduled or manual run, keep one pull request that brings the catalog's edits into the sidecars.
    default: "false"
  local:
    description: Use the embedded warehouse and catalog, for trying the action without secrets.
    default: "false"
  extras:
    description: Other warehouses to install, such as `postgres` or `postgres,mysql`.
  workload-identity-provider:
    description: The full name of a Workload Identity Federation provider, to sign in to Google Cloud.
  service-account:
    description: The service account to act as.
  working-directory:
    description: The project's folder, if it is not the repository's root.
    default: .
  github-token:
    description: Fetches history, comments, finds the pull request of a commit, and proposes edits.
    default: ${{ github.token }}

outputs:
  changed:
    description: The number of tables that changed, or in a plan, that would.
    value: ${{ steps.sync.outputs.changed || steps.fallback.outputs.changed || 0 }}
  pending:
    description: The number of tables with a name that is not built yet.
    value: ${{ steps.sync.outputs.pending || steps.fallback.outputs.pending || 0 }}
  failed:
    description: The number of tables that failed, and at least 1 if the run did.
    value: ${{ steps.sync.outputs.failed || steps.fallback.outputs.failed || (steps.sync.outcome != 'success' && 1) || 0 }}

runs:
  using: composite
  steps:
    - id: version
      name: Identify this version
      shell: bash
      env:
        EXTRAS: ${{ inputs.local == 'true' && 'local' || inputs.extras }}
      run: |
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) and "catalog-sync needs Python 3.10 or later")'
        cd "$GITHUB_ACTION_PATH"
        hash=$({ echo "$EXTRAS $RUNNER_TEMP"; python3 -VV; cat pyproject.toml requirements.txt scripts/install.py
          find sync -type f ! -name '*.pyc' | sort | xargs cat; } | shasum -a 256 | cut -c 1-16)
        {
          echo "key=catalog-sync-$RUNNER_OS-$RUNNER_ARCH-$hash"
          echo "venv=$RUNNER_TEMP/catalog-sync-$hash"
          echo "artifact=catalog-sync-$GITHUB_JOB-$GITHUB_RUN_ATTEMPT-$(python3 -c 'import uuid; print(uuid.uuid4().hex)')"
        } >> "$GITHUB_OUTPUT"

    # Restoring and saving are separate steps, since actions/cache itself saves only if the whole job succeeds.
    - id: restore-install
      name: Restore the install
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        key: ${{ steps.version.outputs.key }}
        path: ${{ steps.version.outputs.venv }}

    - id: install
      name: Install
      shell: bash
      env:
        VENV: ${{ steps.version.outputs.venv }}
        EXTRAS: ${{ inputs.local == 'true' && 'local' || inputs.extras }}
        RESTORED: ${{ steps.restore-install.outputs.cache-hit }}
      run: |
        # The marker is outside the folder, since a restore that breaks off leaves a part of the folder.
        if [ "$RESTORED" != true ] && [ ! -e "$VENV.complete" ]; then
          rm -rf "$VENV"
          python3 "$GITHUB_ACTION_PATH/scripts/install.py" "$VENV" ".${EXTRAS:+[$EXTRAS]}" 2>&1 |
            tee "$RUNNER_TEMP/catalog-sync-install.log"
        fi
        touch "$VENV.complete"

    - id: cache
      name: Name the cache of earlier results
      if: inputs.reports == ''
      shell: bash
      continue-on-error: true # the cache only saves time
      env:
        SCOPE: >-
          ${{ toJSON(inputs.working-directory) }} ${{ toJSON(inputs.directory) }}
          ${{ toJSON(inputs.environment) }} ${{ toJSON(inputs.branch) }} ${{ inputs.local == 'true' }}
        BRANCH: ${{ inputs.branch || github.event.repository.default_branch }}
        JOB: ${{ steps.version.outputs.artifact }}
      run: |
        name=catalog-sync-results-$(echo "$SCOPE" | shasum -a 256 | cut -c 1-16)
        case "$GITHUB_EVENT_NAME $GITHUB_REF" in
          "push refs/heads/$BRANCH" | "workflow_dispatch refs/heads/$BRANCH" | "schedule "*) publishes=true ;;
          *) publishes=false ;;
        esac
        {
          echo "folder=$RUNNER_TEMP/$name"
          echo "prefix=$name-"
          echo "key=$name-${JOB#catalog-sync-}"  # a key can be saved only once
          echo "publishes=$publishes"
        } >> "$GITHUB_OUTPUT"

    # A scheduled run builds it anew, so that nothing in it outlasts a day.
    - name: Restore earlier results
      if: steps.cache.outcome == 'success' && github.event_name != 'schedule'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        key: ${{ steps.cache.outputs.key }}
        restore-keys: ${{ steps.cache.outputs.prefix }}
        path: ${{ steps.cache.outputs.folder }}

    # Forks and Dependabot get no identity token, and need none.
    - id: sign-in
      if: >-
        inputs.workload-identity-provider != '' && github.actor != 'dependabot[bot]' &&
        (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
      uses: google-github-actions/auth@7c6bc770dae815cd3e89ee6cdf493a5fab2cc093 # v3.0.0
      with:
        workload_identity_provider: ${{ inputs.workload-identity-provider }}
        service_account: ${{ inputs.service-account }}

    # The sign-in writes them to the workspace, even if it then fails. Its clean-up follows GOOGLE_GHA_CREDS_PATH.
    - name: Move the credentials out of the workspace
      if: always() && steps.sign-in.outputs.credentials_file_path != ''
      shell: bash
      env:
        FILE: ${{ steps.sign-in.outputs.credentials_file_path }}
      run: | # zizmor: ignore[github-env] the path is the runner's, and the file's name is random
        moved=$RUNNER_TEMP/$(basename "$FILE")
        mv "$FILE" "$moved"
        for name in GOOGLE_APPLICATION_CREDENTIALS GOOGLE_GHA_CREDS_PATH CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE; do
          echo "$name=$moved" >> "$GITHUB_ENV"
        done

    - id: sync
      name: Sync
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        VENV: ${{ steps.version.outputs.venv }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        CATALOG_SYNC_ENV: ${{ inputs.environment }}
        CATALOG_SYNC_CACHE: ${{ steps.cache.outputs.folder }}
        BRANCH: ${{ inputs.branch }}
        PATHS: ${{ inputs.paths }}
        PUBLISH_ON: ${{ inputs.publish-on }}
        LOCAL: ${{ inputs.local == 'true' && '--local' || '' }}
        FORCE: ${{ inputs.force == 'true' && '--force' || '' }}
        FAIL_ON_PENDING: ${{ inputs.fail-on-pending == 'true' && '--fail-on-pending' || '' }}
        PROPOSE_EDITS: ${{ inputs.propose-edits == 'true' && '--propose-edits' || '' }}
        DIRECTORY: ${{ inputs.directory }}
        REPORTS: ${{ inputs.reports }}
        EXPECTED: ${{ inputs.expected-reports || 1 }}
      run: |
        if [ -n "$REPORTS" ]; then
          files=("$REPORTS"/*/report.json)
          [ -e "${files[0]}" ] || files=("$REPORTS/report.json")  # a single artifact gets no folder of its own
          exec "$VENV/bin/catalog-sync" notify --expect "$EXPECTED" "${files[@]}"
        fi
        mkdir -p "$CATALOG_SYNC_CACHE" || true  # saving a folder that does not exist gives a warning
        exec "$VENV/bin/catalog-sync" ci --branch "$BRANCH" --publish-on "$PUBLISH_ON" --paths "$PATHS" \
          --directory "$DIRECTORY" $LOCAL $FORCE $FAIL_ON_PENDING $PROPOSE_EDITS

    - id: fallback
      name: Report what the sync could not
      if: >-
        (failure() || cancelled()) && steps.version.outcome == 'success' && inputs.directory == '' &&
        steps.sync.outcome != 'success' && steps.sync.outputs.failed == '' &&
        (failure() || github.event_name != 'pull_request')
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        CATALOG_SYNC_ENV: ${{ inputs.environment }}
        INSTALL_OUTCOME: ${{ steps.install.outcome }}
        SYNC_OUTCOME: ${{ steps.sync.outcome }}
      run: |
        export PYTHONPATH="$GITHUB_ACTION_PATH/sync" INSTALL_LOG="$RUNNER_TEMP/catalog-sync-install.log"
        python3 "$GITHUB_ACTION_PATH/sync/catalog_sync/ci/setup_failed.py"

    - if: always() && steps.version.outcome == 'success'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      continue-on-error: true # a full storage quota does not undo the sync
      with:
        name: ${{ steps.version.outputs.artifact }}
        path: |
          ${{ inputs.working-directory }}/.catalog-sync/report.json
          ${{ inputs.working-directory }}/.catalog-sync/runs
        include-hidden-files: true
        if-no-files-found: ignore

    - name: Save the results for later runs
      if: ${{ !cancelled() && steps.cache.outputs.publishes == 'true' && steps.sync.outcome != 'skipped' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        key: ${{ steps.cache.outputs.key }}
        path: ${{ steps.cache.outputs.folder }}

    # uv compiles nothing, and the install is saved only once. This comes last, so that the catalog does not wait for it.
    - id: compile
      name: Compile for later runs
      if: ${{ !cancelled() && steps.install.outcome == 'success' && steps.restore-install.outputs.cache-hit != 'true' }}
      shell: bash
      continue-on-error: true # Python compiles what is left when it imports it
      env:
        VENV: ${{ steps.version.outputs.venv }}
      run: |
        "$VENV/bin/python" -I -m compileall -q -j 0 "$VENV/lib"

    - name: Save the install
      if: ${{ !cancelled() && steps.install.outcome == 'success' && steps.restore-install.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      continue-on-error: true
      with:
        key: ${{ steps.version.outputs.key }}
        path: ${{ steps.version.outputs.venv }}
