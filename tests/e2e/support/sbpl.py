"""Evaluates a Seatbelt profile, sharing no code with the generator.

TinyScheme, from which Seatbelt's reader descends, runs the text. The precedence is the one that
users of Seatbelt report: of the rules that match, the last wins, except that a deny of one
operation outlasts a later allow of its family, and a filtered deny a later unfiltered allow.
"""

import json
import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from support.tools import require

Rule = namedtuple("Rule", "allows operations filters")
LONGEST_LITERAL = 1024


def real_name(path):
    """As a Mac resolves it."""
    return re.sub(rb"^/(tmp|var|etc)(?=/|$)", rb"/private/\1", bytes(Path(path)))


def with_strings_in_hex(output):
    pieces, at = [], 0
    while found := re.compile(rb"<(\d+)>").search(output, at):
        end = found.end() + int(found[1])
        text = output[found.end() : end].hex().encode()
        pieces += [output[at : found.start()], b'{"hex":"%s"}' % text]
        at = end
    return b"".join(pieces) + output[at:]


def matches(test, request):
    kind, *parts = test
    if kind.startswith("require-"):
        answers = [matches(part, request) for part in parts]
        return {"all": all(answers), "any": any(answers), "not": not answers[0]}[kind[8:]]
    if kind in ("local", "remote"):
        if parts[0] == "unix-socket":
            return "socket" in request and matches(parts[1], {"path": request["socket"]})
        host, port = parts[1].decode().split(":")
        assert host in ("localhost", "*")
        if kind == "local" and "remote" in request:
            return True  # every outbound socket has a local end
        given_host, given_port = request.get(kind, (None, None))
        return bool(given_host) and host in ("*", given_host) and port in ("*", str(given_port))
    if kind in ("literal", "subpath", "prefix", "regex"):
        path, text = request.get("path", b""), parts[0]
        if kind == "regex":
            return re.search(text.replace(b"$)", rb"\Z)"), path, re.S) is not None
        below = {"subpath": text.rstrip(b"/") + b"/", "prefix": text}.get(kind)
        return path == text or (below is not None and path.startswith(below))
    value = request.get(kind.removesuffix("-prefix").replace("-", "_"))
    if kind.endswith("-prefix"):
        return value is not None and value.encode().startswith(parts[0])
    return value is not None and any(part in (value, str(value).encode()) for part in parts)


class Profile:
    def __init__(self, text, **parameters):
        require("tinyscheme")
        code = re.sub(r'("(?:[^"\\]|\\.)*")|;.*', r"\1", text)
        for literal in re.findall(r'"(?:[^"\\]|\\.)*"', code):
            assert len(literal.encode()) <= LONGEST_LITERAL
        pairs = " ".join(
            f'(,(string->symbol "{name}") . "{value}")' for name, value in parameters.items()
        )
        language = Path(__file__).with_suffix(".scm").read_text()
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as script:
            script.write(f'(define parameters `({pairs}))\n{language}\n{text}\n(show "end")')
            script.flush()
            result = subprocess.run(["tinyscheme", script.name], capture_output=True, timeout=60)
        *lines, last = with_strings_in_hex(result.stdout).split(b"\n")
        assert last == b"end" and not result.stderr, result
        self.rules = [self.read_rule(line) for line in lines]

    @staticmethod
    def read_rule(line):
        verb, *parts = json.loads(line, object_hook=lambda text: bytes.fromhex(text["hex"]))
        operations = [part for part in parts if isinstance(part, str)]
        filters = [part for part in parts if isinstance(part, list) and part[0] != "with"]
        return Rule(verb == "allow", operations, filters)

    def allows(self, operation, path=None, **request):
        if path is not None:
            request["path"] = real_name(path)
        if "socket" in request:
            request["socket"] = real_name(request["socket"])
        allowed, denied_by_name, denied_by_filter = False, False, False
        for rule in self.rules:
            named = operation in rule.operations
            in_family = any(
                name.endswith("*") and operation.startswith(name[:-1]) for name in rule.operations
            )
            if not (named or in_family):
                continue
            if rule.filters and not any(matches(test, request) for test in rule.filters):
                continue
            if not rule.allows:
                allowed = False
                denied_by_name |= named
                denied_by_filter |= bool(rule.filters)
            elif (named or not denied_by_name) and (rule.filters or not denied_by_filter):
                allowed, denied_by_name, denied_by_filter = True, False, False
        return allowed

    def access(self, path):
        """Of a file's content: "rw", "r", "w" or ""."""
        pairs = (("r", "file-read-data"), ("w", "file-write-data"))
        return "".join(letter for letter, operation in pairs if self.allows(operation, path))
