# Copy to .github/workflows/blastradius.yml. See ci.md.
name: blastradius
on: [pull_request]
permissions:
  contents: read
defaults:
  run:
    shell: bash # with pipefail

jobs:
  install:
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --git "$URL" --rev "$REV" blastradius --locked --root .
        env:
          URL: ${{ vars.BLASTRADIUS_URL }}
          REV: ${{ vars.BLASTRADIUS_REV }}
      - uses: actions/upload-artifact@v4
        with:
          name: binary
          path: bin/blastradius

  trials:
    needs: install
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: binary
          path: bin
      - run: chmod +x bin/blastradius
      # Install your server here.
      - run: bin/blastradius run --target server.toml --shard "$SHARD" --out shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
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
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: artifacts
      - run: install -D artifacts/binary/blastradius bin/blastradius
      - name: Compare with the baseline
        run: bin/blastradius compare baseline.json artifacts/shard-* --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: |
          status=0
          for file in report.html report.md junit.xml results.json; do
            bin/blastradius report artifacts/shard-* --out "reports/$file" || status=$?
          done
          cat reports/report.md >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports
