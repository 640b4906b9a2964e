"""An answer is scrubbed, whatever a server compresses it with."""

import gzip
import json
import re
import subprocess
import zlib

import brotli
import pytest
from support.lab import Site
from support.wire import curl, gateway_of, status_of

pytest_plugins = ["support.lab"]

REAL = "sk-real-0123456789abcdef"
SECRET = ["--secret", "KEY@a.test"]
BEARER = ("-H", "Authorization: Bearer corral-placeholder-KEY")
PAGE = b"text " * 30_000 + REAL.encode() + b" end"
SCRUBBED = PAGE.decode().replace(REAL, "*" * len(REAL))


def starred(text):
    """Where a piece of a stream ends within a secret's first three letters, those pass."""
    return re.sub(r"\b(s|sk|sk-)(?=\*)", lambda start: "*" * len(start[0]), text)


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


CODINGS = {
    "gzip": ("gzip", gzip.compress),
    "members": ("GZIP", lambda data: gzip.compress(data[:-15]) + gzip.compress(data[-15:])),
    "deflate": ("deflate", zlib.compress),
    "bare-deflate": ("deflate", lambda data: zlib.compress(data)[2:-4]),
    "br": ("br", brotli.compress),
    "zstd": ("zstd", zstd),
    "twice": ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
}


@pytest.fixture(autouse=True)
def key(user):
    user.env["KEY"] = REAL


def serve(lab, coding, body, name="a.test", **headers):
    class Compressor(Site):
        def respond(self):
            if self.path != "/chunked":
                return self.reply(body, Content_Encoding=coding, **headers)
            self.send_response(200)
            self.send_header("Content-Encoding", coding)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            for start in range(0, len(body), 7):
                piece = body[start : start + 7]
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    lab.serve(name, handler=Compressor)


@pytest.mark.parametrize("name", CODINGS)
def test_the_secret_is_scrubbed_from_it(lab, user, name):
    coding, compress = CODINGS[name]
    serve(lab, coding, compress(PAGE))
    both = ("--compressed", "https://a.test/sized", "https://a.test/chunked")
    assert starred(curl(user, *BEARER, *both, flags=SECRET).stdout) == SCRUBBED * 2


def test_also_for_a_request_without_the_secret_and_in_http_1_0(lab, user):
    serve(lab, "gzip", gzip.compress(PAGE))
    answer = curl(user, "--compressed", "--http1.0", "https://a.test", flags=SECRET)
    assert (answer.returncode, starred(answer.stdout)) == (0, SCRUBBED)


def test_a_stored_file_that_hides_nothing_arrives_byte_for_byte(lab, user):
    stored = gzip.compress(b"text sk-real" * 30_000)
    serve(lab, "gzip", stored)
    curl(user, *BEARER, "-ofile", "https://a.test", flags=SECRET, check=True)
    assert (user.project / "file").read_bytes() == stored


@pytest.mark.parametrize(
    "coding, body",
    [("gzip", gzip.compress(PAGE)[:-9]), ("br", PAGE[-40:]), ("lz4", PAGE[-40:])],
    ids=["gzip", "br", "lz4"],
)
def test_one_that_cannot_be_read_fails(lab, user, coding, body):
    serve(lab, coding, body)
    for path in ("sized", "chunked"):
        answer = curl(user, *BEARER, "--fail", f"https://a.test/{path}", flags=SECRET)
        assert answer.returncode in (22, 56) and REAL not in answer.stdout


@pytest.mark.unsanitized
def test_a_small_answer_with_a_large_content_passes_in_constant_memory(lab, user):
    serve(lab, "zstd", zstd(bytes(64 << 20)))
    count = "curl -sS https://a.test/chunked | wc -c; read end"
    corral = user.start_confined("sh", "-c", count, flags=SECRET)
    assert int(corral.stdout.readline()) == 64 << 20
    assert int(status_of(gateway_of(corral))["VmHWM"].split()[0]) < 32 * 1024


ISSUED = {
    "temp_clone_token": "ABCDEF",
    "description": 'see "temp_clone_token": "kept" and ?token=kept',
    "files": [{"download_url": "https://raw.test/a?token=GHIJ&ref=main"}, {"download_url": None}],
    "target_url": "https://ci.test/?token=kept",
}


@pytest.mark.parametrize("coding, compress", [("identity", bytes), ("gzip", gzip.compress)])
def test_tokens_that_github_issues_are_scrubbed(lab, user, coding, compress):
    text = json.dumps(ISSUED, indent=1)
    body = compress(text.encode())
    serve(lab, coding, body, "api.github.com", Content_Type="application/vnd.github.raw+json")
    flags = ["--secret", "KEY@api.github.com"]

    def fetch(path):
        url = "https://api.github.com/repos/acme/shop" + path
        return curl(user, *BEARER, "--compressed", url, flags=flags).stdout

    assert fetch("/pulls/1") == text.replace("ABCDEF", "******").replace("GHIJ", "****")
    assert fetch("/contents/fixture.json") == text
