"""corral-broker, given its jobs as the supervisor gives them."""

import base64
import json
import socket
import ssl

from support.lab import Site

pytest_plugins = ["support.lab"]


def do(user, **job):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        user.start(user.corral_path.parents[1] / "libexec/corral/corral-broker", stdin=theirs)
        theirs.close()
        ours.sendall(json.dumps(job).encode())
        ours.shutdown(socket.SHUT_WR)
        return json.load(ours.makefile())


def request(user, ca, url, **more):
    root = base64.b64encode(ssl.PEM_cert_to_DER_cert(ca.path.read_text())).decode()
    return do(user, job="request", method="POST", url=url, roots=[root], **more)


class Chunked(Site):
    def respond(self):
        self.wfile.write(b"HTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.write(b"3\r\none\r\n4\r\n two\r\n0\r\n\r\n")


def test_it_talks_only_to_a_server_with_a_trusted_certificate_for_the_name(user, lab):
    server = lab.serve("auth.example", handler=Chunked)
    lab.name("other.example")

    stranger = request(user, lab.other_ca("stranger"), "https://auth.example/")
    misnamed = request(user, lab.ca, "https://other.example/")
    plain = request(user, lab.ca, "http://auth.example/")
    answer = request(user, lab.ca, "https://auth.example/token?a=1", body="hello")

    assert "not trusted" in stranger["error"] and "mismatch" in misnamed["error"]
    assert "https://" in plain["error"]
    assert (answer["status"], answer["body"]) == (201, "one two")
    assert answer["headers"] == [{"name": "transfer-encoding", "value": "chunked"}]
    assert [(seen.path, seen.body) for seen in server.requests] == [("/token?a=1", b"hello")]


def test_its_signature_is_the_one_that_openssl_makes(user):
    user.sh("openssl genrsa -out key 1024; printf text | openssl dgst -sha256 -sign key -out sig")

    signed = do(user, job="sign", key=(user.project / "key").read_text(), text="text")

    assert base64.b64decode(signed["signature"]) == (user.project / "sig").read_bytes()
    assert "RSA private key" in do(user, job="sign", key="no key", text="text")["error"]
