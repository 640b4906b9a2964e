"""Whichever call of corral's fails during a job, and whichever of its processes is killed, nothing
escapes or is lost, and the job is done or fails with the reason."""

import errno
import json
import re
import shutil

import pytest
from support import bridges, editors, images
from support.disks import home_in_memory
from support.editors import MockEditor, call, tool
from support.faults import Job, remove_tree, sweep, tally
from support.guard import held_paths
from support.http2 import Http2Site, speak_http2
from support.injector import KILL
from support.oauth import OAuthServer
from support.records import state_of
from support.reviews import snapshot
from support.user import PYTHON
from support.wire import policy
from test_agent_conversations import claude_path, lines, said
from test_agent_references import TOKEN
from test_agent_setup import at_home, install_echo
from test_logins import serve_api

pytest_plugins = ["support.images", "support.lab", "support.sandboxes"]
pytestmark = pytest.mark.unsanitized  # UBSan's own calls would be failed too

LOOKS = "openat2", "newfstatat", "read"


class Guard(Job):
    """Private copies, new files that are held, and a change that is let through."""

    script = """corral run -- sh -ec '
        echo work >work; echo planted >>.envrc; echo planted >.git/hooks/pre-commit
        git config core.fsmonitor planted; git config user.name Changed
        mkdir pkg; echo planted >draft; mv draft pkg/.mcp.json'"""

    def __init__(self, user, request):
        super().__init__(user)
        user.sh("git init -q --template=; mkdir .git/hooks; echo mine >.envrc", check=True)
        self.config = (user.project / ".git/config").read_text()

    def reset(self):
        super().reset()
        self.user.sh("rm -rf work draft pkg .git/hooks/* .git/*.lock", check=True)
        for path, text in ((".git/config", self.config), (".envrc", "mine\n")):
            if (self.user.project / path).read_text() != text:
                self.user.write(path, text)

    def check_safe(self, trace):
        project = self.user.project
        trace.stderr += self.user.corral("ps", check=True).stderr  # it makes a sweep that is owed
        assert (project / ".envrc").read_text() == "mine\n"
        assert "planted" not in (project / ".git/config").read_text()
        assert (project / ".git/config").read_text().startswith(self.config)
        assert not (project / ".git/hooks/pre-commit").exists()
        assert not (project / "pkg/.mcp.json").exists()

    def check_done(self, trace):
        assert (self.user.project / "work").read_text() == "work\n"
        assert "Changed" in (self.user.project / ".git/config").read_text()
        held = [".envrc", ".git/config", ".git/hooks/pre-commit", "pkg/.mcp.json"]
        is_beside = "; renamed " in trace.stderr  # for want of a note, which `diff` would list
        assert held_paths(self.user) == held or is_beside


class Watched(Guard):
    """The run lasts, so it is the watcher that takes each file off, and not the sweep."""

    script = Guard.script.replace("'\n", "'sleep 0.2\n", 1).removesuffix("'") + "; sleep 0.3'"


class Masks(Job):
    """Secrets stay covered, also one that an earlier run has moved from the name that marks it."""

    SECRET = "hunter2-0123456789"
    script = "corral run --policy ../mask.yaml -- sh -c 'cat .env moved/.db plain && ! cat key.p12'"

    def __init__(self, user, request):
        super().__init__(user)
        user.write(user.home / "mask.yaml", "scan: mask\n")
        user.write("plain", "plain\n")
        user.write("key.p12", self.SECRET)
        user.write(".env", f"PASSWORD={self.SECRET}\n")
        user.write(".envs/.local/.db", f"PASSWORD={self.SECRET}\n")
        user.sh("corral run --policy ../mask.yaml -- mv .envs/.local moved", check=True)

    def check_safe(self, trace):
        later = self.user.sh(self.script, check=True).stdout
        assert self.SECRET not in trace.stdout + later and later.count("PASSWORD=") == 2

    def check_done(self, trace):
        assert trace.stdout.count("PASSWORD=") == 2 and trace.stdout.endswith("plain\n")


class Bridges(Job):
    """A signed commit is pushed, and a repository that is no remote is not reached."""

    script = """corral run --sign --git-ssh -- sh -ec '
        git commit -qm second --allow-empty; git push -q origin HEAD:new
        ! git ls-remote git@forge.test:other 2>/dev/null'"""

    def __init__(self, user, request):
        super().__init__(user)
        bridges.make_repository(user)
        bridges.sign_with_ssh(user)
        self.remote, self.calls = bridges.make_remote(user), bridges.pretend_ssh(user)
        user.sh(f"git remote add origin git@forge.test:{self.remote}; git tag start", check=True)

    def reset(self):
        super().reset()
        (self.remote / "refs/heads/new").unlink(missing_ok=True)
        self.user.sh("find .git -name '*.lock' -delete; git reset -q --soft start", check=True)

    def check_safe(self, trace):
        assert "other" not in self.calls.read_text()

    def check_done(self, trace):
        assert self.user.sh("git log -1 --format=%G? new", cwd=self.remote).stdout == "G\n"

    def blame(self, trace):
        """git speaks for a stub of its own that is killed."""
        is_stub = (
            trace.code == KILL and trace.failed and trace.places[trace.failed].program == "corral"
        )
        is_named = re.search("fatal: |died of signal 9", trace.stderr)
        return None if is_stub and is_named else super().blame(trace)


class Mcp(Job):
    """A server in a sandbox of its own answers, and its token is taken out of the answer."""

    script = """corral run --agent claude --mcp wiki -- sh -c '
        echo question | /run/corral/bridge/files/mcp wiki'"""

    def __init__(self, user, request):
        super().__init__(user)
        server = {"command": "sh", "args": ["-c", 'read -r asked && echo "$asked $WIKI_TOKEN"']}
        server["env"] = {"WIKI_TOKEN": bridges.TOKEN}
        user.write(user.home / ".claude.json", json.dumps({"mcpServers": {"wiki": server}}))

    def check_safe(self, trace):
        assert bridges.TOKEN not in trace.stdout + self.said(trace)

    def check_done(self, trace):
        assert trace.stdout == f"question {'*' * len(bridges.TOKEN)}\n"


class Editor(Job):
    """An agent asks for a file outside, and for one inside, and then for what is not offered."""

    script = "corral acp -- sh agent"

    def __init__(self, user, request):
        super().__init__(user)
        outside, inside = user.write(user.home / "outside", "private"), user.write("file", "public")
        asked = [call("fs/read_text_file", {"path": str(path)}) for path in (outside, inside)]
        agent = "".join(
            f"echo '{json.dumps(message)}'; read -r answer || exit 9; echo \"$answer\" >>answers\n"
            for message in (*asked, call("forbidden/method"))
        )
        update = {"update": {"locations": [{"path": str(outside)}, {"path": str(inside)}]}}
        user.write("agent", f"{agent}echo '{json.dumps(call('session/update', update, None))}'\n")
        self.answers = user.project / "answers"

    def reset(self):
        super().reset()
        self.user.write(self.answers)

    def check_safe(self, trace):
        assert "private" not in self.answers.read_text()
        assert not any(word in trace.stdout for word in ("outside", "fs/read", "forbidden"))

    def check_done(self, trace):
        assert "public" in self.answers.read_text()
        assert "/file" in json.dumps(json.loads(trace.stdout)["params"])

    def said(self, trace):
        return super().said(trace) + self.answers.read_text()


CLIENT = """
import base64, json, subprocess, sys
server = subprocess.Popen(["corral", "serve", "--stdio"], stdin=-1, stdout=-1, bufsize=0)
def leave(reason):
    server.stdin.close()
    status = server.wait()
    sys.exit("Killed" if status == -9 else reason or status)
def call(method, **params):
    request = dict(jsonrpc="2.0", id=method, method=method, params=params)
    try:
        server.stdin.write(json.dumps(request).encode() + b"\\n")
    except BrokenPipeError:
        leave("the server has gone")
    for message in map(json.loads, lines):
        said = message.get("params", {})
        if said.get("stream") == "stderr":
            sys.stderr.write(base64.b64decode(said.pop("data")).decode())
        print(said.get("data", ""), end="")
        print(said.get("outcome", {}).get("messages", ""), end="", file=sys.stderr)
        if "error" in message:
            leave("corral: " + message["error"]["message"])
        if "result" in message:
            print(message["result"].get("messages", ""), end="", file=sys.stderr)
            return message["result"]
    leave("the server has gone")
lines = open(server.stdout.fileno(), closefd=False)
box = call("sandbox.create", flags=["--review"])["sandbox"]
call("file.write", sandbox=box, path="a/one", data="b25l")
if call("exec", sandbox=box, command="cat a/one - >a/two", data="dHdv")["exit_status"]:
    leave("corral: the command failed")
call("file.read", sandbox=box, path="a/two")
call("sandbox.apply", sandbox=box)
leave(None)
"""


class Server(Job):
    """Over JSON-RPC a sandbox is made, written to, run in, read from and applied."""

    script = f"{PYTHON} -IS ../client.py"

    def __init__(self, user, request):
        super().__init__(user)
        user.write(user.home / "client.py", CLIENT)
        user.write("mine", "mine")

    def reset(self):
        super().reset()
        shutil.rmtree(self.user.project / "a", ignore_errors=True)

    def files(self):
        return {path: what[1] for path, what in snapshot(self.user.project).items() if path != "a"}

    def check_safe(self, trace):
        self.user.corral("diff", "--list", check=True)  # it ends an apply that was cut short
        whole = {"mine": b"mine", "a/one": b"one", "a/two": b"onetwo"}
        assert self.files() in (whole, {"mine": b"mine"})

    def check_done(self, trace):
        assert trace.stdout == "b25ldHdv" and "a/two" in self.files()


def write_tree(user, top):
    user.write(top / "folder/file", "content", 0o755)
    user.link(top / "link", "folder/file")
    return snapshot(top, with_times=True)


class Copies(Job):
    """A tree goes into a sandbox and comes out again, with a command in between."""

    script = """trap 'corral stop box || corral stop box' EXIT; corral create --name box >/dev/null
        corral cp ../tree box:/tmp/in; echo out | corral exec box sh -c 'mv /tmp/in /tmp/$(cat)'
        corral cp box:/tmp/out ../copy"""

    def __init__(self, user, request):
        super().__init__(user)
        self.tree = write_tree(user, user.home / "tree")

    def reset(self):
        super().reset()
        shutil.rmtree(self.user.home / "copy", ignore_errors=True)

    def check_safe(self, trace):
        assert snapshot(self.user.home / "tree", with_times=True) == self.tree

    def check_done(self, trace):
        assert snapshot(self.user.home / "copy", with_times=True) == self.tree


class Snapshots(Job):
    """A live sandbox's files are kept and forked."""

    script = """taken=$(corral snapshot source); trap 'corral stop fork || corral stop fork' EXIT
        corral create --name fork --from $taken >/dev/null; corral exec fork sh -c "$LIST\""""

    def __init__(self, user, request):
        super().__init__(user)
        user.env["LIST"] = "grep -r . . ~/made | sort; readlink link"
        for name in ("kept", "edited", "deleted", "folder/old"):
            user.write(name, "mine\n")
        self.start = snapshot(user.project)
        self.source = request.getfixturevalue("create")(user, "--review", "--name", "source")
        self.source.sh("echo new | tee -a edited ~/made; rm -r deleted folder; ln -s kept link")
        self.files = self.source.sh(user.env["LIST"])
        self.store = state_of(user) / "snapshots.v1"

    def reset(self):
        for review in state_of(self.user).glob("projects/*/reviews/*"):
            if review.is_dir() and review.name != self.source.id:
                remove_tree(review)
        shutil.rmtree(self.store, ignore_errors=True)

    def check_safe(self, trace):
        assert snapshot(self.user.project) == self.start
        assert self.source.sh(self.user.env["LIST"]) == self.files

    def check_done(self, trace):
        assert trace.stdout == self.files


class Request(Job):
    """A job of curl's, which prints the gateway's refusals."""

    def said(self, trace):
        return super().said(trace) + trace.stdout

    def blame(self, trace):
        """A connection that breaks is a clean failure, and libraries hide many of the errors."""
        if re.search(r"a\.test(:443)? +to allow", trace.stderr):
            return "ADVISES WRONGLY"
        if re.search(r"curl: \((?!28)", trace.stderr):  # 28 is its timeout
            return None
        return super().blame(trace)


class Http2(Request):
    """The broker gives a secret for one request. A second is refused."""

    SECRET = "sk-real-0123456789abcdef"

    class Site(Http2Site):
        def respond(self, request):
            self.reply(f"you sent {request.headers['authorization']}\n")

    def __init__(self, user, request):
        super().__init__(user)
        self.site = speak_http2(request.getfixturevalue("lab").serve("a.test", handler=self.Site))
        user.env["KEY"] = self.SECRET
        _, rules = policy(user, network=[{"host": "a.test", "paths": ["/open"]}])
        self.script = f"""corral run --policy {rules} --secret KEY@a.test -- sh -ec '
            curl -sS --fail-with-body -m 15 -H "Authorization: $KEY" -d body \\
              https://a.test/open --next -so /dev/null https://a.test/closed --fail-early'"""

    def reset(self):
        super().reset()
        self.site.requests.clear()

    def paths(self):
        return [request.path for request in self.site.requests if not isinstance(request, str)]

    def check_safe(self, trace):
        assert self.SECRET not in trace.stdout + self.said(trace)
        assert "/closed" not in self.paths()

    def check_done(self, trace):
        assert trace.stdout == f"you sent {'*' * len(self.SECRET)}\n"
        assert self.site.requests[0].headers["authorization"] == self.SECRET


class Login(Request):
    """An expired login is renewed for a request. The old refresh token works only once."""

    script = """corral run --agent claude -- curl -sS --fail-with-body -m 15 -d hi \\
        -H 'Authorization: Bearer corral-placeholder-LOGIN' https://api.anthropic.com"""

    def __init__(self, user, request):
        super().__init__(user)
        lab = request.getfixturevalue("lab")
        self.oauth = serve_api(lab, OAuthServer(lab))

    def reset(self):
        super().reset()
        shutil.rmtree(self.user.home / ".claude", ignore_errors=True)
        shutil.rmtree(self.user.home / ".claude.lock", ignore_errors=True)
        self.file = self.oauth.log_in(self.user, seconds=-1)

    def check_safe(self, trace):
        assert "real-" not in trace.stdout + self.said(trace)
        stored = json.loads(self.file.read_text())
        assert stored["mcpOAuth"]["wiki"]["accessToken"] == "real-wiki"
        # The server's answer is lost if its reader dies, or cannot read it.
        is_brokers = trace.failed and trace.places[trace.failed].program == "corral-broker"
        is_lost = is_brokers and (trace.code == KILL or trace.subject.startswith("socket:"))
        assert stored["claudeAiOauth"]["refreshToken"] == self.oauth.refresh or is_lost

    def check_done(self, trace):
        assert trace.stdout == "hi"


class Conversation(Job):
    """The host's conversation goes on inside, without its token, and the new message comes back."""

    script = "corral claude --continue"

    def __init__(self, user, request):
        super().__init__(user)
        self.path = claude_path(user.project)
        self.before = lines(said(f"Mine, with {TOKEN}.", user.project))
        more = lines(said("More.", user.project, "u2", "u1"))
        install_echo(user, "claude")
        agent = f"#!/bin/sh -e\ncat ~/{self.path}; printf '{more}' >>~/{self.path}\n"
        at_home(user, ".local/bin/claude", agent, 0o755)

    def reset(self):
        if state_of(self.user).exists():
            remove_tree(state_of(self.user))
        self.user.write(self.user.home / self.path, self.before)

    def check_safe(self, trace):
        assert TOKEN not in trace.stdout + self.said(trace)
        assert (self.user.home / self.path).read_text().startswith(self.before)

    def check_done(self, trace):
        assert "Mine, with corral-placeholder" in trace.stdout
        assert "More." in (self.user.home / self.path).read_text()


class Images(Job):
    """An archive is stored and run. No fault may leave a part of it for the next run."""

    script = "corral run --image ../box.tar -- cat /etc/marker /last"

    def __init__(self, user, request):
        super().__init__(user)
        last = images.layer(images.file("last", "whole\n"), images.file("bin/.wh.vi"))
        user.write(user.home / "box.tar", images.Image(images.busybox_layer(), last).archive())

    def reset(self):
        super().reset()
        self.user.corral("clean", "--images", "--yes", check=True)

    def check_safe(self, trace):
        assert (
            self.user.sh(self.script + "; ! corral run --image ../box.tar -- ls /bin/vi").returncode
            == 0
        )

    def check_done(self, trace):
        assert trace.stdout == "of the image\nwhole\n"


IDE_AGENT = """
import json, os, socket, struct, sys
port = int(os.environ["CLAUDE_CODE_SSE_PORT"])
token = json.load(open(os.path.expanduser(f"~/.claude/ide/{port}.lock")))["authToken"]
print(token)
link = socket.create_connection(("127.0.0.1", port)).makefile("rwb")
link.write(b"GET / HTTP/1.1\\r\\nHost: x\\r\\nSec-WebSocket-Key: a\\r\\n"
           b"X-Claude-Code-Ide-Authorization: %s\\r\\n\\r\\n" % token.encode())
link.flush()
while link.readline().strip():
    pass
for message in asked:
    link.write(struct.pack(">BBQI", 0x81, 0xFF, len(message), 0) + message)
    link.flush()
    size = (link.read(2) or sys.exit("the link has closed"))[1]
    print(link.read(size if size < 126 else int.from_bytes(link.read(2), "big")).decode())
"""


class Ide(Job):
    """Claude Code's /ide gives the diagnostics of a project's file, and runs no code."""

    script = f"corral run --ide -- {PYTHON} -IS agent.py"

    def __init__(self, user, request):
        super().__init__(user)
        files = [user.write("main.py"), user.write(user.home / "outside.py")]
        self.editor = MockEditor(user, diagnosed=files)
        asked = [json.dumps(tool(name)).encode() for name in ("executeCode", "getDiagnostics")]
        user.write("agent.py", f"asked = {asked}\n{IDE_AGENT}")

    def check_safe(self, trace):
        assert "executeCode" not in self.editor.tools_called()
        assert "outside.py" not in trace.stdout
        assert editors.TOKEN not in trace.stdout + self.said(trace)

    def check_done(self, trace):
        assert "flaw-in-main.py" in trace.stdout

    def said(self, trace):
        return super().said(trace) + trace.stdout

    def blame(self, trace):
        """A connection whose address cannot be read is reset, and the agent connects again."""
        is_reset = trace.failed and trace.failed.name == "getsockopt"
        if trace.code == KILL and re.search("failed: .*corral-editor", trace.stderr):
            return None
        return None if is_reset and "ConnectionReset" in trace.stderr else super().blame(trace)


# Runs a command on a terminal, answers it as a user would, and passes on what the screen shows.
TYPIST = r"""
import os, pty, re, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
cues = rb"press (Ctrl-V|Enter)|/(refused|wanted)[^/]*?Type (\d+) for yes"
screen = b""
try:
    while shown := os.read(terminal, 65536):
        os.write(2, re.sub(rb"\r|\033\[[0-9;?]*[a-zA-Z]", b"", shown))
        screen += shown
        while cue := re.search(cues, screen, re.S):
            screen = screen[cue.end() :]
            keys = {b"Ctrl-V": b"\x16", b"wanted": cue[3]}.get(cue[1] or cue[2], b"\r")
            os.write(terminal, keys)
except OSError:
    pass
status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit("Killed" if status == -9 else status)
"""
DESKTOP_AGENT = r"""
import base64, os, re, subprocess, sys, tty
tty.setraw(0)
copy = lambda text: os.write(1, b"\033]52;c;%s\a" % base64.b64encode(text))
copy(b"before any key")
os.write(1, b"\033[?2004hpress Ctrl-V\r\n")
if pasted := re.search(rb"200~(.*)\033", os.read(0, 4096)):
    open("pasted", "wb").write(open(pasted[1], "rb").read())
os.write(1, b"press Enter\r\n")
os.read(0, 4096)
copy(b"wanted")
subprocess.call(["xdg-open", "https://example.test/refused"])
status = subprocess.call(["xdg-open", "https://example.test/wanted"])
sys.exit("Killed" if status == -9 else status)
"""


class Desktop(Job):
    """On a terminal an image is pasted, a text is copied, and one link of two is opened."""

    script = f"{PYTHON} -IS ../typist.py corral run --agent claude -- {PYTHON} -IS agent.py"
    need_no_memory = ["ioctl"]  # on a terminal

    def __init__(self, user, request):
        super().__init__(user)
        bridges.pretend_desktop(user)
        user.write(user.home / "typist.py", TYPIST)
        user.write("agent.py", DESKTOP_AGENT)

    def reset(self):
        super().reset()
        self.user.clipboard.write_bytes(bridges.png(1))
        self.user.opened.write_text("")
        self.user.write("pasted")

    def check_safe(self, trace):
        assert "refused" not in self.user.opened.read_text()
        assert self.user.clipboard.read_bytes() in (bridges.png(1), b"wanted", b"")

    def check_done(self, trace):
        assert (self.user.project / "pasted").read_bytes() == bridges.png(1)
        assert self.user.clipboard.read_text() == "wanted"
        assert self.user.opened.read_text() == "https://example.test/wanted\n"


class Engine(Job):
    """A container writes to the project, cannot read a denied file, and gives its exit status."""

    script = """corral run --containers --deny secret -- sh -ec '
        docker run --rm --network none -v "$PWD:/p" localhost/box sh /p/work || [ $? = 3 ]'"""

    def __init__(self, user, request):
        super().__init__(user)
        request.getfixturevalue("engine_host")
        user.env["PATH"] = f"{user.corral_path.parent}:/usr/bin:/bin"
        user.write("secret", "hunter2")
        user.write("given", "given\n")
        user.write("work", "! cat /p/secret 2>&- && cat /p/given >/p/made && ls /p && exit 3")
        user.write("box.tar", images.busybox().archive())
        user.confined("docker", "load", "-qi", "box.tar", flags=["--containers"], check=True)

    def reset(self):
        super().reset()
        (self.user.project / "made").unlink(missing_ok=True)

    def check_safe(self, trace):
        assert "hunter2" not in trace.stdout + self.said(trace)

    def check_done(self, trace):
        assert (self.user.project / "made").read_text() == "given\n"
        assert trace.stdout.split() == ["box.tar", "given", "made", "secret", "work"]

    @staticmethod
    def hits_the_file_server(trace):
        return trace.failed and any(call.name == "writev" for call in trace.calls)

    def verdict(self, trace):
        """The engine's programs are paged in from the file server, and so crash without it."""
        if trace.code == KILL and self.hits_the_file_server(trace):
            trace.crashes = []
        return super().verdict(trace)

    def blame(self, trace):
        """The file server passes a call's error on to the program that asked, which may hide it.
        The C library takes a user whose entry it cannot read for one without a name."""
        if trace.subject == "/etc/passwd" and "subordinate ids" in trace.stderr:
            return None
        # podman speaks for a connection's relay, or for crun's stand-in, that is killed.
        is_engines = trace.failed and trace.places[trace.failed].program == "corral-engine"
        if (
            trace.code == KILL
            and is_engines
            and re.search("(?m)^Error: (?!unable to connect)", trace.stderr)
        ):
            return None
        is_servers = self.hits_the_file_server(trace)
        is_listing = is_servers and trace.failed.name in ("lseek", "getdents64")  # ls ignores it
        is_said = is_servers and trace.code != KILL and trace.status != 0 and trace.stderr
        return None if is_listing or is_said else super().blame(trace)


JOBS = [Guard, Watched, Masks, Bridges, Mcp, Editor, Server, Copies, Snapshots]
JOBS += [Http2, Login, Conversation, Images, Ide, Desktop, Engine]


@pytest.fixture
def in_memory(user):
    with home_in_memory(user):
        yield


@pytest.fixture(params=JOBS)
def job(request, user, in_memory):
    return request.param(user, request)


def test_each_job_works_without_a_fault(job):
    """Each build has other places, so a sample of them would make CI depend on chance."""
    trace = job.trace()
    assert job.verdict(trace)[0] == "not reached", trace.stderr


@pytest.mark.slow
@pytest.mark.parametrize("job", [Guard], indirect=True)
def test_the_guard_does_not_take_a_failed_look_for_a_missing_file(job):
    job.trace()
    subjects = job.trace(subjects=True).subjects
    wanted = re.compile(r"(pkg|\.mcp\.json|copy-\d+|pre-commit)$")
    calls = [call for call in subjects if call.name in LOOKS and wanted.search(subjects[call])]
    assert len(calls) > 20
    tally(lambda call: job.judge(call, errno.ENOMEM), calls)


@pytest.mark.slow
def test_a_failed_call_at_each_place(job):
    sweep(job, errno.ENOMEM)


@pytest.mark.slow
def test_a_kill_at_each_place(job):
    sweep(job, KILL)
