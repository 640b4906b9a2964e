"""End-to-end tests: the installed binary on the real kernel, in a network with no route out."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import namespace
from support.user import User

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CORRAL_BUILD", SOURCE / "build"))
TESTER_ID = 61000
SANITIZED_PROGRAMS = (
    "bin/corral",
    *(f"libexec/corral/corral-{name}" for name in ("init", "gateway", "broker")),
)


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # a worker inherits the rest, and may not be on the thread that can set signals
    # A shell's background job ignores these, and would pass that on to corral.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    if not namespace.IS_ROOT:
        namespace.gain_capabilities()


def remove_tree(folder):
    subprocess.run(["chmod", "-R", "u+rwX", folder], check=False)
    shutil.rmtree(folder)


@pytest.fixture(scope="session", autouse=True)
def scratch():
    """Not under /tmp, which some policies grant."""
    namespace.isolate()
    folder = Path(tempfile.mkdtemp(prefix="corral-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    if namespace.IS_ROOT:
        for name, line in (
            ("passwd", f"tester:x:{TESTER_ID}:{TESTER_ID}::/nonexistent:/bin/bash\n"),
            ("group", f"tester:x:{TESTER_ID}:\n"),
        ):
            (folder / name).write_text(Path("/etc", name).read_text() + line)
            namespace.mount(folder / name, Path("/etc", name), flags=namespace.MS_BIND)
    yield folder
    remove_tree(folder)


@pytest.fixture(scope="session")
def prefix(scratch):
    """A copy of the install that an ordinary user can reach."""
    folder = scratch / "prefix"
    for part in ("bin", "libexec", "testing/bin", "testing/libexec"):
        if (BUILD / part).exists():
            shutil.copytree(BUILD / part, folder / part)
    # The other helpers load into, or stand in for, programs that are not sanitized.
    if sanitized := os.environ.get("CORRAL_SANITIZED"):
        for program in SANITIZED_PROGRAMS:
            shutil.copy(Path(sanitized, program), folder / program)
    return folder


def make_user(scratch, prefix, uid, gid):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    folder.chmod(0o755)
    person = User(folder, uid, gid, prefix / "bin/corral")
    yield person
    person.stop_all()


@pytest.fixture
def user(scratch, prefix):
    """An ordinary user, also when root runs the tests."""
    ids = (TESTER_ID, TESTER_ID) if namespace.IS_ROOT else (os.getuid(), os.getgid())
    yield from make_user(scratch, prefix, *ids)


@pytest.fixture
def root(scratch, prefix):
    if not namespace.IS_ROOT:
        pytest.skip("only root can test a launch by root")
    yield from make_user(scratch, prefix, 0, 0)


@pytest.fixture(params=["user", "root"])
def anyone(request):
    """Runs the test once as each."""
    return request.getfixturevalue(request.param)
