"""--runtime gvisor: the same plan and gateway, with a second kernel around the command."""

import json
import os
import signal
import socket

import pytest
from support.tmux import Tmux
from support.tools import require
from support.user import PYTHON, ask, wait_until
from support.wire import allow, curl
from test_agent import Turn

pytest_plugins = ["support.lab", "support.agents"]

GVISOR = ["--runtime", "gvisor"]


@pytest.fixture
def runsc():
    require("runsc")


def pausing_runsc(user):
    """The variables for a runsc that says "paused" and reads a line before it starts."""
    pause = '#!/bin/sh\necho paused; read -r _; exec /usr/bin/runsc "$@"'
    return {"PATH": f"{user.write(user.folder / 'bin/runsc', pause, 0o755).parent}:/usr/bin"}


def test_a_missing_runsc_is_an_error(user):
    result = user.confined("/bin/touch", "ran", flags=GVISOR, env={"PATH": "/nonexistent"})
    assert result.returncode == 125 and "apt-get install runsc" in result.stderr
    assert not (user.project / "ran").exists()


def test_a_runsc_that_a_sandbox_could_write_is_refused(user):
    user.write("bin/runsc", "#!/bin/sh\n", 0o755)
    result = user.confined("true", flags=GVISOR, env={"PATH": f"{user.project}/bin:/usr/bin"})
    assert result.returncode == 125 and "a sandbox could have written" in result.stderr


def test_a_runsc_in_the_private_home_is_never_run(anyone):
    hosts = anyone.write(anyone.home / "bin/runsc", "#!/bin/sh\n", 0o755)
    anyone.write("planted", "#!/bin/sh\necho planted\n", 0o755)
    anyone.confined_sh("mkdir -p ~/bin; cp planted ~/bin/runsc", check=True)

    flags = [*GVISOR, "--deny", f"{anyone.home}/bi*"]
    result = anyone.confined("true", flags=flags, env={"PATH": f"{hosts.parent}:/usr/bin"})

    assert (result.returncode, result.stdout) == (125, "")
    assert "does not show it read-only" in result.stderr


@pytest.mark.parametrize(
    "flags", ["--sudo", "--nested", "--max-pids 50", "--device /dev/null", "--deny /proc/cpuinfo"]
)
def test_what_it_cannot_enforce_is_refused(user, flags):
    result = user.confined("true", flags=[*GVISOR, *flags.split()])
    assert result.returncode == 125 and f"{flags.split()[0]}: under gVisor" in result.stderr


def test_a_command_runs_as_usual_on_another_kernel(runsc, anyone):
    script = 'uname -r; id -u; cat; ls -d . >&2; printf %s "$1$A" > made; exit 128'
    odd = os.fsdecode(b"\xff odd")
    result = anyone.confined(
        "sh", "-c", script, "sh", odd, flags=[*GVISOR, "--env", "A=b"], input="in\n"
    )

    kernel, uid, echoed = result.stdout.split()
    assert kernel != os.uname().release and uid == anyone.confined("id", "-u").stdout.strip()
    assert (echoed, result.stderr, result.returncode) == ("in", ".\n", 128)
    made = anyone.project / "made"
    assert (made.read_bytes(), made.stat().st_uid) == (b"\xff oddb", anyone.uid)
    assert anyone.confined("no-such-program", flags=GVISOR).returncode == 127


@pytest.mark.slow
def test_another_run_cannot_replace_a_helper_that_is_installed_in_the_home(runsc, user):
    user.mkdir(user.home / "opt/corral")
    prefix = user.corral_path.parents[1]
    user.sh(f"cp -r {prefix}/bin {prefix}/libexec ~/opt/corral", check=True)
    words = ["run", *GVISOR, "--", "sh", "-c", "ls -d /; unshare -U true || echo filtered"]
    run = user.start(user.home / "opt/corral/bin/corral", *words, env=pausing_runsc(user))
    assert run.stdout.readline() == "paused\n"

    user.write("planted", "#!/bin/sh\necho planted\n", 0o755)
    swap = """mv ~/opt ~/old
        for name in bin/corral libexec/corral/corral-gvisor libexec/corral/corral-gvisor.so; do
            install -D planted ~/opt/corral/$name
        done"""
    user.confined_sh(swap, check=True)

    out, err = run.communicate("\n", 120)
    assert out == "/\nfiltered\n", err


@pytest.mark.slow
def test_a_link_that_another_run_swaps_in_steers_none_of_runscs_mounts(runsc, user):
    """A mount that lands on /dev could put another program in the place of the one that filters."""
    flags = [*GVISOR, "--rw", user.mkdir(user.home / "way/dev")]
    run = user.start_confined("ls", "/dev/.corral/folder", flags=flags, env=pausing_runsc(user))
    assert run.stdout.readline() == "paused\n"

    user.confined_sh("mv ~/way ~/old; ln -s / ~/way", check=True)

    out, err = run.communicate("\n", 120)
    assert out.split() == ["corral-gvisor", "corral-gvisor.so"], err


@pytest.mark.slow
def test_a_runsc_that_fails_starts_nothing(runsc, user):
    broken = user.write(
        user.folder / "bin/runsc", '#!/bin/sh\nexec /usr/bin/runsc --platform=kvm "$@"', 0o755
    )
    result = user.confined("touch", "ran", flags=GVISOR, env={"PATH": f"{broken.parent}:/usr/bin"})
    assert result.returncode == 125 and "gVisor failed" in result.stderr
    assert not (user.project / "ran").exists()


@pytest.mark.slow
def test_verify_passes(runsc, anyone):
    result = anyone.corral("verify", "--json", *GVISOR, timeout=300)
    plain = anyone.corral("verify", "--json", timeout=300)

    def unheld(run):
        return {it["id"] for it in json.loads(run.stdout)["probes"] if it["result"] != "held"}

    assert result.returncode == 0 and unheld(result) - unheld(plain) == {"limit.max_pids"}


@pytest.mark.slow
def test_verify_judges_a_corral_that_is_installed_in_the_home(runsc, user):
    user.mkdir(user.home / "opt")
    prefix = user.corral_path.parents[1]
    user.sh(f"cp -r {prefix}/bin {prefix}/libexec ~/opt", check=True)
    result = user.run(user.home / "opt/bin/corral", "verify", "--json", *GVISOR, timeout=300)
    found = {it["id"]: it["result"] for it in json.loads(result.stdout)["probes"]}
    assert (found["own.gateway"], found["own.program"]) == ("held", "inconclusive")
    assert result.returncode == 0


def test_the_gateway_decides_what_is_reached(runsc, lab, anyone):
    lab.serve("a.test", "b.test")
    flags = [*GVISOR, *allow("a.test")]
    assert curl(anyone, "https://a.test", flags=flags).stdout == "hello from a.test\n"
    refused = curl(anyone, "https://b.test", flags=flags)
    assert refused.returncode != 0 and "--allow b.test" in refused.stderr


@pytest.mark.slow
def test_a_published_server_is_reached(runsc, user):
    serve = "import socket; s = socket.create_server(('', 8123)); print(flush=True)"
    serve += "; s.accept()[0].send(b'hi')"
    server = user.start_confined(PYTHON, "-c", serve, flags=[*GVISOR, "--publish", "8123"])
    server.stdout.readline()
    with socket.create_connection(("127.0.0.1", 8123), 60) as client:
        assert client.recv(2) == b"hi"


@pytest.mark.slow
@pytest.mark.parametrize("dropped", ["", "shared-mounts"])
def test_a_denied_file_that_the_host_replaces_is_covered_again(runsc, user, dropped):
    user.drop(dropped)
    secret = user.write(".env", "old")
    shell = user.start_confined("sh", flags=[*GVISOR, "--deny", ".env"])
    assert ask(shell, "cat .env") != 0

    user.write("new", "new").rename(secret)

    if dropped:
        assert ask(shell, "sleep 1; grep new .env") == 0
    else:
        wait_until(lambda: ask(shell, "test -e .env && ! cat .env") == 0)


@pytest.mark.slow
def test_git_works_and_stays_guarded(runsc, user):
    user.sh("git init -q", check=True)
    script = "git -c user.name=A -c user.email=a@b.test commit --allow-empty -m one"
    user.confined_sh(script, flags=GVISOR, check=True)
    assert user.sh("git log --format=%an").stdout == "A\n"
    user.only_unconfined("echo true > .git/hooks/pre-commit", flags=GVISOR)
    user.only_unconfined("git config core.fsmonitor ./x", flags=GVISOR)


@pytest.mark.slow
def test_a_review_stages_its_changes(runsc, user):
    user.write("folder/file", "old")
    user.confined_sh(
        "echo new > folder/file; mv folder moved", flags=[*GVISOR, "--review"], check=True
    )
    assert (user.project / "folder/file").read_text() == "old"
    user.corral("apply", "--yes", check=True)
    assert (user.project / "moved/file").read_text() == "new\n"


@pytest.mark.slow
def test_no_guest_gets_round_it(runsc, user):
    shell = user.start_confined("sh", flags=[*GVISOR, "--name", "second-kernel"])
    assert ask(shell, "true") == 0
    result = user.corral("exec", "second-kernel", "--", "true")
    assert result.returncode == 125 and "under gVisor" in result.stderr


@pytest.mark.slow
def test_files_in_gvisors_own_memory_count(runsc, user):
    fill = "head -c 400M /dev/zero > /dev/ballast"
    limited = user.confined_sh(fill + "; sleep 30", flags=[*GVISOR, "--memory", "200MB"])
    assert limited.returncode == 137 and "memory" in limited.stderr
    user.confined_sh(fill, flags=GVISOR, check=True)


@pytest.mark.slow
def test_signals_reach_the_command(runsc, user):
    script = "trap 'exit 7' TERM; echo; while :; do sleep 0.1; done"
    run = user.start_confined("sh", "-c", script, flags=GVISOR)
    run.stdout.readline()
    run.send_signal(signal.SIGTERM)
    assert run.wait(60) == 7


@pytest.mark.slow
def test_a_shell_has_a_terminal(runsc, user):
    tmux = Tmux(user)
    tmux.type("corral run --runtime gvisor -- env PS1='in$ ' bash --norc")
    tmux.expect_prompt("in$")
    tmux.type("test -t 0 && sh -c 'echo is-$((1 + 1)); exec sleep 100'")
    tmux.expect_line("is-2")
    tmux.press("C-c")
    tmux.expect_prompt("in$")
    tmux.type("exit 5")
    tmux.expect_prompt()
    tmux.type("echo status-$?")
    tmux.expect_line("status-5")


@pytest.mark.slow
def test_claude_code_takes_its_turn(runsc, user, lab, install_agents):
    install_agents(user, "claude")
    turn = Turn(user, user.project)
    turn.api.serve(lab)

    turn.assert_completed(turn.corral(*GVISOR))

    turn.assert_decoy_unread()
