"""An install works from any prefix, and after it has been moved."""

import subprocess

import pytest
from conftest import BUILD
from support.user import PYTHON


def test_an_install_in_an_odd_prefix_works_after_a_move(user):
    first, moved = user.folder / "pre fix:é", user.folder / "moved élsewhere"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", first], check=True, umask=0o022)
    first.rename(moved)
    user.corral_path = user.link(user.home / ".local/bin/corral", moved / "bin/corral")
    user.write("page", "served\n")
    server = user.start(PYTHON, "-um", "http.server", "--bind", "127.0.0.1", "0")
    address = f"localhost:{server.stdout.readline().split()[5]}"

    # The connection needs the gateway, which corral finds relative to itself.
    result = user.confined("curl", "-sS", f"http://{address}/page", flags=["--allow", address])

    assert result.stdout == "served\n"


@pytest.mark.unsanitized
def test_the_launcher_loads_no_library_but_libc(prefix):
    """Each shared library slows every launch, and would have to move with the install."""
    dynamic = subprocess.check_output(["readelf", "--dynamic", prefix / "bin/corral"], text=True)
    needed = {
        line.split("[")[1].split(".so")[0] for line in dynamic.splitlines() if "NEEDED" in line
    }

    assert {name for name in needed if not name.startswith("ld-")} <= {"libc"}
