# The server reads the project and ~/notes, writes neither, and has no network.
workspace: readonly
fs: ["ro:~/notes", "deny:**/.env*"]
network: none
