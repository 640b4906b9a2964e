name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CORRAL_REPOSITORY: ${{ github.repository }}

jobs:
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: build/release/*/corral-*.tar.gz
          if-no-files-found: error

  linux:
    needs: macos
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag names the project's version
        run: grep -F "project(corral VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v4
        with:
          name: macos
          path: build/release
      - run: scripts/release
      - run: mv "build/release/${GITHUB_REF_NAME#v}" packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages

  try:
    needs: linux
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - if: ${{ runner.os == 'Linux' }}
        run: sudo dpkg --install packages/*_"$(dpkg --print-architecture)".deb
      - if: ${{ runner.os == 'macOS' }}
        run: |
          sh packages/install.sh --from "file://$PWD/packages"
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"
      - run: corral doctor && corral verify

  publish:
    needs: try
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          registry-url: https://registry.npmjs.org
      - name: Publish to npm, with the package that needs the others last
        run: |
          for package in ./npm-corral-*.tgz ./npm-corral.tgz; do
            npm publish --access public --provenance "$package"
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
