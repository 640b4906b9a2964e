markers: [Cargo.toml]
network:
  - {host: index.crates.io, methods: [GET, HEAD]}
  - {host: static.crates.io, methods: [GET, HEAD]}
