"""What each of corral's processes holds."""

import os
from pathlib import Path

import pytest
from conftest import BUILD
from support.user import ask

MARKER = "marker-7c1e4f0a9b2d6e8835"


def descendants(pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        for child in (task / "children").read_text().split():
            yield int(child)
            yield from descendants(child)


def holds_marker(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if rights.startswith("rw") and MARKER.encode() in os.pread(
                memory.fileno(), end - start, start
            ):
                return True
    return False


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read these processes' memory")
@pytest.mark.parametrize("source", ["variable", "file"])
@pytest.mark.unsanitized
def test_no_process_in_the_sandbox_has_a_secret_in_its_memory(anyone, source):
    if source == "variable":
        anyone.env["TOKEN"] = MARKER
        secret = "{hosts: [a.test]}"
    else:
        secret = f"{{hosts: [a.test], file: {anyone.write(anyone.home / 'token', MARKER)}}}"
    policy = anyone.write(anyone.home / "policy.yaml", f"secrets:\n  TOKEN: {secret}\n")
    run = anyone.start_confined("sh", flags=["--policy", policy, "--name", "held"])
    assert ask(run, "true") == 0

    names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in descendants(run.pid)}
    inside = {pid: name for pid, name in names.items() if name != "corral-gateway"}

    assert sorted(inside.values()) == ["corral-init", "corral-spawner", "sh"]
    assert [name for pid, name in inside.items() if holds_marker(pid)] == []
    assert holds_marker(run.pid), "the search finds it in the supervisor, which keeps it"


def test_init_is_not_started_by_hand(user):
    result = user.run(user.corral_path.parents[1] / "libexec/corral/corral-init", "0")

    assert result.returncode == 125 and "is for corral to start" in result.stderr


def test_a_missing_init_is_named(user):
    program = user.write("bin/corral", user.corral_path.read_bytes(), 0o755)
    result = user.run(program, "run", "--", "true")

    assert result.returncode == 125 and "libexec/corral/corral-init" in result.stderr


@pytest.mark.parametrize(
    "program, switch",
    [("bin/corral", b"request-checks"), ("libexec/corral/corral-init", b"patient-calls")],
)
def test_a_release_has_none_of_the_tests_switches(program, switch):
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this is not a release build")

    assert switch in (BUILD / "testing" / program).read_bytes()
    assert switch not in (BUILD / program).read_bytes()
