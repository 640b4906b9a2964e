markers: [package.json]
network:
  - {host: registry.npmjs.org, methods: [GET, HEAD]}
  - {host: registry.yarnpkg.com, methods: [GET, HEAD]}
  - {host: repo.yarnpkg.com, methods: [GET, HEAD]}
