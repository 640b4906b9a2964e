markers: [pom.xml]
network:
  - {host: repo.maven.apache.org, methods: [GET, HEAD]}
  - {host: repo1.maven.org, methods: [GET, HEAD]}
  - {host: plugins.gradle.org, methods: [GET, HEAD]}
  - {host: plugins-artifacts.gradle.org, methods: [GET, HEAD]}
