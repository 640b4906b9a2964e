markers: [Gemfile, gems.rb]
network:
  - {host: rubygems.org, methods: [GET, HEAD]}
  - {host: index.rubygems.org, methods: [GET, HEAD]}
  - {host: api.rubygems.org, methods: [GET, HEAD]}
