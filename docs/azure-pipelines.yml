# Runs lakearchive after each export. docs/guides/pipeline.md explains the set-up.
#
# The repository holds lakearchive.yaml. The release archive and its
# checksums.txt, both made by `task dist`, lie in a blob container that the
# service connection may read.

trigger: none
pr: none

schedules:
  - cron: "20 * * * *"
    displayName: After the hourly export
    branches:
      include: [main]
    always: true # run even though the repository has not changed

variables:
  serviceConnection: bc-lake
  releaseUrl: https://contoso.blob.core.windows.net/tools/lakearchive
  releaseVersion: 0.1.0

jobs:
  - job: lake
    strategy:
      parallel: 3 # one shard each; a single job is enough for most lakes
    timeoutInMinutes: 360
    cancelTimeoutInMinutes: 2
    pool:
      vmImage: ubuntu-latest
    steps:
      - checkout: self
        fetchDepth: 1

      - task: AzureCLI@2
        displayName: Install lakearchive
        env:
          RELEASE_URL: $(releaseUrl)
          RELEASE_VERSION: $(releaseVersion)
        inputs:
          azureSubscription: $(serviceConnection)
          scriptType: bash
          scriptLocation: inlineScript
          inlineScript: |
            set -euo pipefail
            folder="$AGENT_TEMPDIRECTORY/lakearchive"
            archive="lakearchive_${RELEASE_VERSION}_linux_amd64.tar.gz"
            mkdir -p "$folder"
            cd "$folder"
            for file in "$archive" checksums.txt; do
              az storage blob download --auth-mode login --blob-url "$RELEASE_URL/$file" --file "$file" --no-progress --output none
            done
            grep -F "$archive" checksums.txt | sha256sum --check
            tar -xzf "$archive"
            echo "##vso[task.prependpath]$folder"
            # The next step signs in through this task's service connection.
            for name in AZURESUBSCRIPTION_SERVICE_CONNECTION_ID AZURESUBSCRIPTION_TENANT_ID AZURESUBSCRIPTION_CLIENT_ID; do
              echo "##vso[task.setvariable variable=$name]${!name:?the service connection must use workload identity federation}"
            done

      # Not AzureCLI@2, which passes no signal on, so that a cancel would be a kill.
      - task: Bash@3
        name: archive # later steps read $(archive.insertedRows) and so on
        displayName: Consolidate and split
        env:
          # With this, lakearchive signs in, and renews that during a long run.
          SYSTEM_ACCESSTOKEN: $(System.AccessToken)
          LAKEARCHIVE_SHARD: $(System.JobPositionInPhase)/$(System.TotalJobsInPhase)
        inputs:
          targetType: inline
          script: |
            # On a cancel, let lakearchive finish its commit and release its locks.
            trap 'kill -TERM $!; wait $!; exit $?' INT TERM
            lakearchive run --config lakearchive.yaml &
            code=0
            wait $! || code=$?
            # 3: another run holds an entity, whose deltas wait for the next time.
            if [ "$code" -eq 3 ]; then
              echo "##vso[task.complete result=SucceededWithIssues]"
              code=0
            fi
            exit "$code"
