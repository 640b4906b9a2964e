markers: [package.json]
network:
  - {host: registry.npmjs.org, methods: [GET, HEAD]}
  - {host: registry.yarnpkg.com, methods: [GET, HEAD]}
  - {host: repo.yarnpkg.com, methods: [GET, HEAD]}
  # An audit is a POST of the names and versions that are installed.
  - host: registry.npmjs.org
    methods: [POST]
    paths: &audits
      - /-/npm/v1/security/advisories/bulk
      - /-/npm/v1/security/audits
      - /-/npm/v1/security/audits/quick
  - {host: registry.yarnpkg.com, methods: [POST], paths: *audits}
