markers: [pyproject.toml, requirements.txt, setup.py, Pipfile]
network:
  - {host: pypi.org, methods: [GET, HEAD]}
  - {host: files.pythonhosted.org, methods: [GET, HEAD]}
