markers: [go.mod, go.work]
network:
  - {host: proxy.golang.org, methods: [GET, HEAD]}
  - {host: sum.golang.org, methods: [GET, HEAD]}
  # The proxy redirects large modules to its own bucket.
  - {host: storage.googleapis.com, methods: [GET, HEAD], paths: ["/proxy-golang-org-prod/**"]}
