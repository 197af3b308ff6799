# Copy to .github/workflows/blastradius.yml, and replace OWNER and the tag. See ci.md.
name: blastradius
on: [pull_request]
permissions:
  contents: read
defaults:
  run:
    shell: bash # with pipefail

jobs:
  trials:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
      # Install your server here.
      - uses: OWNER/blastradius@v0.1.0
      - run: blastradius run --target server.toml --shard "$SHARD" --out shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard
            !shard/**/*.db

  report:
    needs: trials
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/blastradius@v0.1.0
      - uses: actions/download-artifact@v8
        with:
          path: artifacts
      - name: Compare with the baseline
        run: blastradius compare baseline.json artifacts/shard-* --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: |
          status=0
          for file in report.html report.md junit.xml results.json; do
            blastradius report artifacts/shard-* --out "reports/$file" || status=$?
          done
          cat reports/report.md >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports
