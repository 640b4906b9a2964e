name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  macos:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, and run the demonstration
        run: scripts/start
      - name: Check the host, try to break out, and run real tools
        if: ${{ !cancelled() }}
        run: scripts/test
      - name: Show what Seatbelt denied
        if: ${{ failure() }}
        run: /usr/bin/log show --last 15m --predicate 'eventMessage CONTAINS "corral-run."'
      - name: Build and test the Homebrew formula
        if: ${{ !cancelled() }}
        run: |
          scripts/install-homebrew
          brew test local/corral/corral
