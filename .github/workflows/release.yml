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
  build:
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
      - name: Try the action
        uses: ./
        with:
          archive: dist/blastradius-linux-${{ matrix.machine }}.tar.gz
          args: --target warehouse --scenario rgpd-purge
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.machine }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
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
