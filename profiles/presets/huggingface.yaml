markers: []
network:
  - {host: huggingface.co, methods: [GET, HEAD]}
  - {host: hf.co, methods: [GET, HEAD]}
  # Files come from the hosts that huggingface.co/.well-known/meta.json lists, and from Xet's.
  - {host: cdn-lfs.hf.co, methods: [GET, HEAD]}
  - {host: cdn-lfs-us-1.hf.co, methods: [GET, HEAD]}
  - {host: cdn-lfs-eu-1.hf.co, methods: [GET, HEAD]}
  - {host: "*.cdn.hf.co", methods: [GET, HEAD]}
  - {host: "*.xethub.hf.co", methods: [GET, HEAD]}
  - {host: "*.xethub-eu.hf.co", methods: [GET, HEAD]}
  # The libraries ask about a repository's files with a POST.
  - host: huggingface.co
    methods: [POST]
    paths: ["/api/models/*/*/paths-info/*", "/api/datasets/*/*/paths-info/*"]
