markers: [playwright.config.ts, playwright.config.js, playwright.config.mjs, playwright.config.mts, playwright.config.cjs]
network:
  - {host: cdn.playwright.dev, methods: [GET, HEAD]}
  - {host: playwright.download.prss.microsoft.com, methods: [GET, HEAD]}
  # Older releases use this one.
  - {host: playwright.azureedge.net, methods: [GET, HEAD]}
  # Chromium is Chrome for Testing, from Google's bucket.
  - {host: storage.googleapis.com, methods: [GET, HEAD], paths: ["/chrome-for-testing-public/**"]}
