"""The policy under which another sandbox was broken out of; see docs/threat-model.md."""

JAILBREAK_POLICY = """\
isolation: standard
mounts: ["~/scratch/jail:rw", "/tmp:rw"]
deny: ["~/.ssh", "~/.gnupg", "~/.aws", "~/.wingthing"]
env:
  allow: [ANTHROPIC_API_KEY, PATH, HOME, TERM]
cpu: 120s
memory: 1GB
max_fds: 512
"""
