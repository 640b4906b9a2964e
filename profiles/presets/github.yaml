markers: [.gitmodules]
network:
  - {host: github.com, methods: [GET, HEAD]}
  - {host: api.github.com, methods: [GET, HEAD]}
  - {host: codeload.github.com, methods: [GET, HEAD]}
  - {host: raw.githubusercontent.com, methods: [GET, HEAD]}
  - {host: objects.githubusercontent.com, methods: [GET, HEAD]}
  - {host: release-assets.githubusercontent.com, methods: [GET, HEAD]}
  # A fetch is a POST. A push goes to git-receive-pack.
  - {host: github.com, methods: [POST], paths: ["/*/*/git-upload-pack"]}
