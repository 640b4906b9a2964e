markers: []
network:
  - {host: deb.debian.org, methods: [GET, HEAD]}
  - {host: security.debian.org, methods: [GET, HEAD]}
  - {host: archive.ubuntu.com, methods: [GET, HEAD]}
  - {host: "*.archive.ubuntu.com", methods: [GET, HEAD]}
  - {host: security.ubuntu.com, methods: [GET, HEAD]}
  - {host: ports.ubuntu.com, methods: [GET, HEAD]}
