markers: [gradlew, build.gradle, build.gradle.kts, settings.gradle, settings.gradle.kts]
network:
  - {host: repo.maven.apache.org, methods: [GET, HEAD]}
  - {host: repo1.maven.org, methods: [GET, HEAD]}
  - {host: plugins.gradle.org, methods: [GET, HEAD]}
  - {host: plugins-artifacts.gradle.org, methods: [GET, HEAD]}
  # Android's libraries.
  - {host: maven.google.com, methods: [GET, HEAD]}
  - {host: dl.google.com, methods: [GET, HEAD], paths: ["/dl/android/maven2/**", "/android/maven2/**"]}
  # The wrapper fetches Gradle itself, and is redirected to its releases on GitHub.
  - {host: services.gradle.org, methods: [GET, HEAD]}
  - {host: downloads.gradle.org, methods: [GET, HEAD]}
  - {host: github.com, methods: [GET, HEAD], paths: ["/gradle/gradle-distributions/releases/download/**"]}
  - {host: release-assets.githubusercontent.com, methods: [GET, HEAD]}
  - {host: objects.githubusercontent.com, methods: [GET, HEAD]}
