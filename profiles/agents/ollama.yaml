# Ollama's client, for the server on the host. Pulling, pushing and making models stay out: the server
# would do those with the host's network and files.
api_hosts:
  - host: localhost:11434
    methods: [GET, HEAD, POST]
    paths: [/, /api/chat, /api/generate, /api/embed, /api/embeddings, /api/show, /api/tags, /api/ps,
            /api/version, /v1/chat/completions, /v1/completions, /v1/embeddings, /v1/messages,
            /v1/responses, "/v1/models/**"]
