# The public registries, for pulls alone, with the hosts that their layers come from.
markers: []
network:
  - {host: registry-1.docker.io, methods: &pull [GET, HEAD]}
  - {host: auth.docker.io, methods: *pull}
  - {host: index.docker.io, methods: *pull}
  - {host: production.cloudflare.docker.com, methods: *pull}
  - {host: production.cloudfront.docker.com, methods: *pull}
  - {host: docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com, methods: *pull}
  - {host: ghcr.io, methods: *pull}
  - {host: pkg-containers.githubusercontent.com, methods: *pull}
  - {host: quay.io, methods: *pull}
  - {host: "*.quay.io", methods: *pull}
  - {host: mcr.microsoft.com, methods: *pull}
  - {host: "*.data.mcr.microsoft.com", methods: *pull}
  - {host: public.ecr.aws, methods: *pull}
  - {host: d2glxqk2uabbnd.cloudfront.net, methods: *pull}
  - {host: gcr.io, methods: *pull}
  - {host: mirror.gcr.io, methods: *pull}
