# A tag such as v0.1.0 becomes a GitHub release, with an archive and a wheel for each platform.
name: release
on:
  push:
    tags: ["v[0-9]*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash # with pipefail

jobs:
  linux:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, machine: x86_64 }
          - { runner: ubuntu-24.04-arm, machine: aarch64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid blastradius | sed 's/.*[#@]//')"
      - name: Make the wheel and the archive, and try them
        run: scripts/check-install.sh wheel
      - name: Start it on glibc 2.28
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" --strip-components 1
          docker run --rm --volume "$RUNNER_TEMP:/release" almalinux:8 /release/blastradius --version
      - name: Try the action
        uses: ./
        with:
          archive: dist/blastradius-linux-${{ matrix.machine }}.tar.gz
          args: --target warehouse --scenario rgpd-purge
      - uses: actions/upload-artifact@v7
        with:
          name: dist-linux-${{ matrix.machine }}
          path: dist
          if-no-files-found: error

  other:
    strategy:
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Make the wheel and the archive
        run: scripts/dist.sh
      - name: Start it
        run: |
          tar -xzf dist/*.tar.gz -C target --strip-components 1
          target/blastradius serve warehouse --help
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  publish:
    needs: [linux, other]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
