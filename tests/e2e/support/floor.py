"""The machine's floor, in an overlay on /etc that only this test process and its children see.

PYTEST_DONT_REWRITE
"""

import shutil
import tempfile
from pathlib import Path

import pytest
from support import namespace

FLOOR = Path("/etc/corral/policy.yaml")


@pytest.fixture(scope="module")
def own_etc(scratch):
    if not namespace.IS_ROOT:
        pytest.skip("only root can make a file of root's")
    accounts = {path: path.read_text() for path in (Path("/etc/passwd"), Path("/etc/group"))}
    folder = Path(tempfile.mkdtemp(dir=scratch))
    namespace.mount("none", folder, "tmpfs")
    for name in ("upper", "work"):
        (folder / name).mkdir()
    layers = f"lowerdir=/etc,upperdir={folder}/upper,workdir={folder}/work"
    namespace.mount("none", "/etc", "overlay", options=layers)
    for path, text in accounts.items():
        path.write_text(text)
    yield
    namespace.unmount("/etc")
    namespace.unmount(folder)


@pytest.fixture
def floor(own_etc):
    """Gives a function that writes the floor."""

    def write(text):
        FLOOR.parent.mkdir(exist_ok=True)
        FLOOR.parent.chmod(0o755)
        FLOOR.write_bytes(text if isinstance(text, bytes) else text.encode())
        FLOOR.chmod(0o644)
        return FLOOR

    yield write
    shutil.rmtree(FLOOR.parent, ignore_errors=True)
