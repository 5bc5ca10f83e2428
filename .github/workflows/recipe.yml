# Runs one recipe of the Justfile, with nothing allowed to be skipped, and keeps its reports.
name: recipe
on:
  workflow_call:
    inputs:
      recipe: {type: string, required: true}
      minutes: {type: number, required: true}
permissions:
  contents: read
jobs:
  just:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.minutes }}
    container:
      # ci/setup takes Chromium and Slurm from Debian. Ubuntu's Chromium is only a link to a snap.
      image: golang:1.26-bookworm
      options: --init --shm-size 4g
      volumes:
        - /usr/local/lib/android:/unused/android
        - /usr/local/.ghcup:/unused/ghcup
        - /usr/share/dotnet:/unused/dotnet
        - /usr/share/swift:/unused/swift
        - /opt/hostedtoolcache/CodeQL:/unused/codeql
    defaults:
      run:
        shell: bash
    env:
      CI: "true"
      GOTOOLCHAIN: auto
      INFERDIFF_KEEP_REPORTS: /tmp/reports
      RECIPE: ${{ inputs.recipe }}
    steps:
      - name: Make room for the assets, which take 25 GB
        if: inputs.recipe != 'test'
        run: find /unused -mindepth 2 -delete && df -h /
      - uses: actions/checkout@v5
      - name: Prepare the container
        run: |
          apt-get update -qq && apt-get install -qq --no-install-recommends bzip2 iproute2
          git config --global safe.directory '*'
          # Slurm listens on the address of the host's name, which must be loopback.
          echo "127.0.0.1 localhost $(hostname)" >/etc/hosts
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: ci
          create-args: --channel conda-forge just
          init-shell: none
      - name: just ${{ inputs.recipe }}
        run: |
          read -ra words <<<"$RECIPE"
          mkdir -p "$INFERDIFF_KEEP_REPORTS"
          micromamba run --name ci just "${words[@]}" 2>&1 | tee "$INFERDIFF_KEEP_REPORTS/log.txt"
      - name: Show the summary
        if: always()
        run: sed -n '/^== summary$/,$s/^/    /p' "$INFERDIFF_KEEP_REPORTS/log.txt" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ inputs.recipe }}
          path: ${{ env.INFERDIFF_KEEP_REPORTS }}
          retention-days: 30
