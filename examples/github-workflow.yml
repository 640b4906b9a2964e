name: Tests in a sandbox
on: [pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the token is in .git/config, which the sandbox reads
      - id: tests
        uses: OWNER/corral@main
        with:
          run: npm ci && npm test
          flags: |
            --allow preset:npm
            --memory 4GB
            --timeout 20m
      - if: failure() && steps.tests.outputs.outcome == 'over-limit'
        run: echo "The tests ran out of time or memory"
