"""The macOS launcher on Linux, with Landlock and /proc standing in for Seatbelt and libproc."""

import base64
import json
import os
import pty
import socket
from pathlib import Path

import pytest
from support.tools import require
from support.user import PYTHON, is_alive, wait_until

pytest_plugins = ["support.lab"]

FETCH = "curl -sS --max-time 20"


def as_mac(person):
    person.corral_path = person.testing_path.with_name("corral-as-mac")
    return person


@pytest.fixture
def mac(user):
    landlock = next(
        check
        for check in json.loads(user.corral("doctor", "--json").stdout)["checks"]
        if check["check"] == "landlock"
    )
    if "with the right for sockets" not in landlock["detail"]:
        pytest.skip("the stand-in for Seatbelt needs Landlock's right for sockets")
    return as_mac(user)


@pytest.mark.parametrize(
    "fault, words",
    [
        ("read", "did not deny a decoy read"),
        ("write", "did not deny a decoy write"),
        ("tcp", "did not deny a decoy TCP connection"),
        ("socket", "did not deny a decoy socket's connection"),
        ("profile", "refused the profile"),
        ("members", "cannot be told from others"),
    ],
)
def test_the_command_never_starts_under_a_profile_that_fails(mac, fault, words):
    result = mac.confined("touch", "started", env={"CORRAL_TEST_SEATBELT": fault})
    assert result.returncode == 125 and words in result.stderr
    assert not (mac.project / "started").exists()

    mac.confined("touch", "started", check=True)
    assert (mac.project / "started").exists()


def test_root_is_refused(root):
    result = as_mac(root).confined("true")
    assert result.returncode == 125 and "ordinary user" in result.stderr


def test_the_home_is_kept_and_the_temporary_folder_is_not(mac):
    mac.write("../.aws/config", "granted"), mac.write("../secret")
    script = 'cat ~/.aws/config; echo kept > ~/note; touch "$TMPDIR/x"; echo; echo "$TMPDIR"; env'
    lines = mac.confined_sh(script, flags=["--ro", "~/.aws"], env={"TOKEN": "x"}).stdout.split("\n")

    assert lines[0] == "granted" and "TOKEN=x" not in lines
    assert not Path(lines[1]).parents[1].exists() and not (mac.home / "note").exists()
    assert mac.confined_sh("mkdir ~/.aws; cat ~/note; exit 7").stdout == "kept\n"
    mac.only_unconfined(f"cat {mac.home}/secret")
    strict = ["--policy", mac.write("../strict.yaml", "isolation: strict\n")]
    assert mac.confined_sh("touch ~/x; test ! -e ~/note; exit 7", flags=strict).returncode == 7


def test_a_terminal_is_the_commands_own(mac):
    master, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    process = mac.start_confined("sh", "-c", "tty >/dev/tty; exit 3", **streams)

    assert process.wait(30) == 3
    name = os.read(master, 4096).decode().strip()
    assert name.startswith("/dev/pts/") and name != os.ttyname(terminal)
    os.close(master), os.close(terminal)


@pytest.mark.parametrize("ending", ["exit", "kill", "terminate"])
def test_no_process_outlives_the_run(mac, ending):
    script = "(setsid sh -c 'echo $$ $TMPDIR; exec sleep 60' &); read line"
    process = mac.start_confined("sh", "-c", script)
    pid, temporary = process.stdout.readline().split()
    assert is_alive(pid)

    process.stdin.close() if ending == "exit" else getattr(process, ending)()

    wait_until(lambda: not is_alive(pid) and not os.path.exists(temporary))
    assert process.wait(30) == {"exit": 1, "kill": -9, "terminate": 143}[ending]


def test_memory_is_added_up_over_the_tree(mac):
    hog = f"{PYTHON} -IS -c 'import time; x = b\"x\" * (40 << 20); time.sleep(30)'"
    result = mac.confined_sh(f"{hog} & {hog}", flags=["--memory", "70MB"])
    assert result.returncode == 137 and "memory limit" in result.stderr


def test_verify_passes_what_holds_and_reports_what_the_stand_in_lacks(mac):
    result = mac.corral("verify", "--json")

    found = {probe["id"]: probe["result"] for probe in json.loads(result.stdout)["probes"]}
    limits = [f"limit.{key}" for key in ("memory", "cpu", "max_pids", "max_fds", "timeout")]
    held = limits + ["fs.home.read", "net.loopback", "socket.granted-folder", "env.secret"]
    assert {found[name] for name in held} == {"held"}, found
    assert {found[name] for name in ("guard.hook", "guard.future", "net.udp")} == {"breached"}
    assert result.returncode == 1


def test_clients_find_the_gateway_by_variables(mac, lab):
    require("curl")
    lab.serve("allowed.test", "other.test")
    flags = ["--allow", "allowed.test"]
    urllib = "import urllib.request as u; print(u.urlopen('https://allowed.test').read().decode())"

    result = mac.confined_sh(f'{FETCH} https://allowed.test; {PYTHON} -c "{urllib}"', flags=flags)

    assert result.stdout.count("hello from allowed.test") == 2
    assert "--allow other.test" in mac.only_unconfined(f"{FETCH} https://other.test").stderr
    mac.only_unconfined(f"{FETCH} --noproxy '*' https://allowed.test", flags=flags)


def test_a_secret_is_swapped_and_the_runs_ca_is_found(mac, lab):
    server = lab.serve("api.test")
    script = f'echo $KEY; {FETCH} -H "Authorization: Bearer $KEY" https://api.test'

    result = mac.confined_sh(script, flags=["--secret", "KEY@api.test"], env={"KEY": "real-value"})

    assert result.stdout == "corral-placeholder-KEY\nhello from api.test\n"
    assert server.requests[0].headers["Authorization"] == "Bearer real-value"


def test_go_and_copilot_get_what_they_accept(mac, lab):
    server = lab.serve("api.githubcopilot.com")
    script = f"""echo $GODEBUG $COPILOT_GITHUB_TOKEN
        {FETCH} -H "Authorization: Bearer $COPILOT_GITHUB_TOKEN" https://api.githubcopilot.com"""
    flags = ["--agent", "copilot", "--env", "GODEBUG=http2debug=0"]

    result = mac.confined_sh(script, flags=flags, env={"COPILOT_GITHUB_TOKEN": "github_pat_real"})

    assert result.stdout.split()[:2] == [
        "http2debug=0,x509sslcertoverrideplatform=1",
        "ghu_corral-placeholder-COPILOT_GITHUB_TOKEN",
    ]
    assert server.requests[0].headers["Authorization"] == "Bearer github_pat_real"


def test_a_program_outside_needs_the_password(mac, lab):
    server = lab.serve("allowed.test", port=80)
    inside = f"echo $HTTP_PROXY; read address; {FETCH} -x socks5h://$address http://allowed.test"
    process = mac.start_confined("sh", "-c", inside, flags=["--allow", "allowed.test"])
    login, address = process.stdout.readline().strip().removeprefix("http://").split("@")

    def fetch(scheme, login, *more):
        proxy = f"{scheme}://{login}{address}"
        return mac.run(*FETCH.split(), "-f", *more, "-x", proxy, "http://allowed.test").stdout

    ways = [("http",), ("http", "--proxytunnel"), ("socks5h",)]
    for scheme, *more in ways:
        for wrong in ("", "corral:@", f"{login[:-1]}x@"):
            assert fetch(scheme, wrong, *more) == ""
    assert server.connections == 0
    for scheme, *more in ways:
        assert fetch(scheme, f"{login}@", *more) == "hello from allowed.test\n"
    assert process.communicate(address + "\n", 30)[0] == "hello from allowed.test\n"
    assert base64.b64encode(login.encode()).decode() not in str(server.requests[0].headers)
    assert "Proxy-Authorization" not in server.requests[0].headers


def test_local_ports_open_the_loopback_and_no_more(mac):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        dial = f"{PYTHON} -IS -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'"
        mac.only_unconfined(dial)
        opened = mac.confined_sh(dial, flags=["--quiet", "--local-port", port], check=True)
    assert "local_ports is weaker" in opened.stderr

    serve = "import socket as s, time; a = s.create_server(('0.0.0.0', 0)); time.sleep(30)"
    result = mac.confined(PYTHON, "-IS", "-c", serve, flags=["--local-port", "all"])
    assert result.returncode == 137 and "listen on 127.0.0.1" in result.stderr


def test_review_works_in_a_copy(mac):
    mac.write("file", "before")
    script = f"echo after > file; pwd; echo live > {mac.project}/file"

    result = mac.confined_sh(script, flags=["--review"], env={"CORRAL_REVIEW_METHOD": "copy"})

    assert result.stdout.strip() not in ("", str(mac.project)) and result.returncode != 0
    assert (mac.project / "file").read_text() == "before"
    mac.corral("apply", "--yes", check=True)
    assert (mac.project / "file").read_text() == "after\n"


def test_exec_joins_a_run_and_ends_with_it(mac):
    secret = mac.write("../secret")
    run = mac.start_confined("sh", "-c", "echo $TMPDIR; read line", flags=["--name", "one"])
    temporary = run.stdout.readline().strip()
    script = f"(setsid sleep 60 >&- 2>&- & echo $! $TMPDIR); cat {secret}"

    guest = mac.corral("exec", "one", "--", "sh", "-c", script)

    pid, guests_temporary = guest.stdout.split()
    assert guests_temporary == temporary and guest.returncode == 1 and is_alive(pid)
    run.communicate("\n", 30)
    assert not is_alive(pid)


def test_denials_come_from_the_system_log(mac):
    def line(denial, tag="$1"):
        return json.dumps({"eventMessage": f"Sandbox: cat(7) deny(1) {denial}\n{tag}"})

    lines = ["Filtering the log data", line("file-read-data /Users/me/data")]
    lines += [
        line("file-read-data /other", "corral-run.other"),
        line("mach-lookup com.apple.trustd"),
        line("mach-lookup com.apple.cfprefsd.daemon"),
        line("mach-lookup com.apple.cfprefsd.agent").replace("cat", "codex"),
        line("file-read-data /Users").replace("cat", "bun"),
        line("file-read-metadata /dev/ttys001"),
    ]
    script = "cat <<END\n" + "\n".join(lines) + f"\nEND\ntouch {mac.project}/logged"
    log = mac.write("../log.sh", script)

    mac.confined_sh("until test -e logged; do sleep 0.01; done", env={"CORRAL_TEST_LOG": str(log)})

    shown = mac.corral("log", "--denied").stdout
    assert (
        "/Users/me/data" in shown
        and "--macos-service certificates" in shown
        and "/other" not in shown
    )
    for fix in ("--macos-service preferences", "--macos-service parent_folders"):
        assert fix in shown
    assert "cfprefsd.daemon" not in shown and "/dev/ttys001" not in shown


def test_explain_names_no_mechanism_of_linux(mac):
    text = mac.corral("explain", "--deny", "x", "--memory", "1GB", "--cpu", "1m", check=True).stdout
    for word in ("mount", "namespace", "Landlock", "seccomp", "tmpfs", "cgroup"):
        assert word not in text
    assert "has not yet run on a Mac" in text
    assert "not written" in mac.corral("explain", ".envrc").stdout
    assert "is denied" in mac.corral("explain", "--deny", "**/*.pem", "new/KEY.PEM").stdout


@pytest.mark.slow
def test_the_jvm_finds_the_gateway_and_its_folders(mac, lab):
    require("java")
    lab.serve("allowed.test", port=80)
    source = """public class Fetch { public static void main(String[] words) throws Exception {
      new java.net.URL("http://allowed.test").openStream().transferTo(System.out);
      java.io.File.createTempFile("made", null);
      System.out.print(System.getProperty("user.home").equals(System.getenv("HOME"))); } }"""
    result = mac.confined(
        "java", mac.write("Fetch.java", source), flags=["--allow", "allowed.test"]
    )
    assert result.stdout == "hello from allowed.test\ntrue"


@pytest.mark.slow
def test_git_over_ssh_goes_through_the_gateway(mac, lab):
    require("git", "ssh", "nc")
    server = lab.serve("git.test", port=22)

    mac.confined_sh("timeout 5 git ls-remote git@git.test:x", flags=["--allow", "git.test:22"])

    assert server.connections == 1
    assert "--allow git.test:22" in mac.confined_sh("git ls-remote git@git.test:x").stderr
