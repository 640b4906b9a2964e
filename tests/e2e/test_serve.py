"""corral serve --stdio, spoken to by hand."""

import base64
import json
import signal

import pytest
from support.user import wait_until


class Server:
    def __init__(self, person, *flags):
        self.process = person.start(person.corral_path, "serve", "--stdio", *flags, stderr=None)
        self.heard, self.last = [], 0

    def write(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self.last += 1
        self.write(json.dumps(dict(jsonrpc="2.0", id=self.last, method=method, params=params)))
        return self.last

    def answer(self, id):
        while not (found := [one for one in self.heard if one.get("id", "") == id]):
            self.heard.append(json.loads(self.process.stdout.readline()))
        self.heard.remove(found[0])
        return found[0]

    def call(self, method, **params):
        return self.answer(self.send(method, **params))["result"]

    def output(self, id):
        notes = [one["params"] for one in self.heard if one.get("method") == "output"]
        return b"".join(base64.b64decode(note["data"]) for note in notes if note["request"] == id)


def live_runs(person):
    return [json.loads(line)["id"] for line in person.corral("ps", "--json").stdout.splitlines()]


def test_bad_requests_get_coded_errors_and_the_server_goes_on(user):
    server = Server(user)
    for line, code in (("{", -32700), ("[]", -32600), ('{"method":"exec"}', -32600)):
        server.write(line)
        assert server.answer(None)["error"]["code"] == code
    server.write("x" * (17 << 20))
    assert "16 MB" in server.answer(None)["error"]["message"]
    box = server.call("sandbox.create")["sandbox"]
    for method, params, number, code in (
        ("exce", {}, -32601, "method"),
        ("initialize", {"version": 2}, -32000, "version"),
        ("exec", {"sandbox": box, "command": 3}, -32602, "params"),
        ("exec", {"sandbox": box, "command": "true", "timeout": 1}, -32602, "params"),
        ("exec", {"sandbox": box, "command": "true", "timeout_ms": -1}, -32602, "params"),
        ("exec", {"sandbox": box, "command": "true", "data": "?"}, -32602, "params"),
        ("exec", {"sandbox": box, "command": "tr\0ue"}, -32000, "usage"),
        ("exec", {"sandbox": box, "command": "x" * (3 << 20)}, -32000, "usage"),
        ("exec", {"sandbox": "none", "command": "true"}, -32000, "no-sandbox"),
        ("signal", {"request": 99, "signal": "SIGTERM"}, -32000, "no-request"),
        ("file.read", {"sandbox": box, "path": "missing"}, -32000, "file"),
        ("sandbox.diff", {"sandbox": box}, -32000, "workspace"),
        ("sandbox.create", {"flags": ["--allow", "a b c d"]}, -32000, "policy"),
        ("sandbox.create", {"flags": ["--help"]}, -32000, "usage"),
    ):
        error = server.answer(server.send(method, **params))["error"]
        assert (error["code"], error["data"]["code"]) == (number, code), error
    assert server.call("exec", sandbox=box, command="cat", data="AP8=")["exit_status"] == 0
    assert server.output(server.last) == b"\0\xff"


def test_a_slow_reader_slows_only_its_own_command_and_a_cut_is_said(user):
    server = Server(user)
    box = server.call("sandbox.create")["sandbox"]
    flood = "head -c 2000000 /dev/zero; touch flooded"
    slow = server.send("exec", sandbox=box, command=flood, window=1000)
    cut = server.call("exec", sandbox=box, command="head -c 3000000 /dev/zero", max_output=10)
    assert cut["stdout_truncated"] and not cut["stderr_truncated"] and cut["exit_status"] == 0
    assert len(server.output(server.last)) == 10
    assert len(server.output(slow)) < 300_000 and not (user.project / "flooded").exists()
    while "result" in server.answer(server.send("ack", request=slow, count=1 << 20)):
        pass
    assert not server.answer(slow)["result"]["stdout_truncated"]
    assert len(server.output(slow)) == 2_000_000 and (user.project / "flooded").exists()


@pytest.mark.parametrize("ending", ["input", "kill"])
def test_sandboxes_end_with_their_client_unless_they_are_kept(user, ending):
    server = Server(user, "--review")
    kept = server.call("sandbox.create", keep=True)["sandbox"]
    owned = server.call("sandbox.create")["sandbox"]
    server.call("exec", sandbox=owned, command="touch made; sleep 600 &")
    server.process.stdin.close() if ending == "input" else server.process.kill()
    assert server.process.wait(60) == (0 if ending == "input" else -signal.SIGKILL)
    try:
        wait_until(lambda: live_runs(user) == [kept])
        assert owned not in user.corral("diff", "--list").stdout
        again = Server(user)
        again.call("sandbox.connect", sandbox=kept)
        assert again.call("exec", sandbox=kept, command="exit 3")["exit_status"] == 3
        assert again.call("sandbox.stop", sandbox=kept)["outcome"] == "exited"
    finally:
        user.corral("stop", kept)


def test_output_that_a_child_passes_on_is_kept_and_a_stream_left_open_is_named(user):
    server = Server(user)
    box = server.call("sandbox.create", flags=["--scratch"])["sandbox"]

    def run(script):
        id = server.send("exec", sandbox=box, command=["bash", "-c", script])
        return server.answer(id)["result"]["output_left_open"], server.output(id)

    assert run("exec > >(sort) 2>&1; echo b; echo a") == (False, b"a\nb\n")
    assert run("sleep 600 & echo started") == (True, b"started\n")


def test_a_patch_that_is_not_utf8_keeps_its_bytes(user):
    server = Server(user)
    box = server.call("sandbox.create", flags=["--review"])["sandbox"]
    server.call("exec", sandbox=box, command=r"printf 'caf\351\n' >menu")

    assert b"+caf\xe9\n" in base64.b64decode(
        server.call("sandbox.diff", sandbox=box)["patch_bytes"]
    )


@pytest.mark.parametrize("method", ["sandbox.apply", "sandbox.discard"])
def test_a_mistyped_path_leaves_the_sandbox_running(user, method):
    server = Server(user, "--review")
    box = server.call("sandbox.create")["sandbox"]
    server.call("exec", sandbox=box, command="touch made")

    refusal = server.answer(server.send(method, sandbox=box, paths=["made", "mdae"]))
    assert "no change to mdae" in refusal["error"]["message"]
    assert server.call("exec", sandbox=box, command="test -e made")["exit_status"] == 0

    # A client that leaves at once must not have the sandbox discarded before it is applied.
    last = server.send(method, sandbox=box, paths=["made"])
    server.process.stdin.close()
    assert "result" in server.answer(last) and server.process.wait(60) == 0
    assert (user.project / "made").exists() == (method == "sandbox.apply")
