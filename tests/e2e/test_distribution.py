"""The .deb, the tarball and a clone each give an install that works away from the checkout."""

import shutil
import subprocess

import pytest
from conftest import SOURCE
from support.user import PYTHON

pytest_plugins = ["support.containers"]
pytestmark = pytest.mark.slow

SHARED = (
    "man/man1/corral.1 bash-completion/completions/corral fish/vendor_completions.d/corral.fish"
    " corral/policy.schema.json corral/container/seccomp.json doc/corral/policy.md"
).split()


def assert_works(user, prefix):
    user.corral_path = prefix / "bin/corral"
    user.write("page", "served\n")
    user.write(user.home / "private")
    server = user.start(PYTHON, "-um", "http.server", "--bind", "127.0.0.1", "0")
    address = f"localhost:{server.stdout.readline().split()[5]}"

    result = user.confined("curl", "-sS", f"{address}/page", flags=["--allow", address])

    assert result.stdout == "served\n"
    user.only_unconfined("cat ~/private")
    assert all((prefix / "share" / name).stat().st_size for name in SHARED)


def test_the_tarball_works_wherever_it_is_unpacked(user, packages):
    prefix = user.mkdir(user.home / "my tools")
    tarball = next(packages.glob("*.tar.gz"))
    user.run("tar", "-xf", tarball, "--strip-components=1", "-C", prefix, check=True)

    assert_works(user, prefix)
    assert '"/usr/local/bin/corral"' in (prefix / "share/corral/apparmor/corral").read_text()


@pytest.mark.crun
def test_the_deb_works_on_a_bare_system(image):
    result = image.run(image.config("corral", "doctor"))

    assert result.returncode == 0
    assert all((image.root / "usr/share" / name).stat().st_size for name in SHARED)
    assert (image.root / "usr/share/zsh/vendor-completions/_corral").exists()


def test_the_deb_gives_its_profile_only_to_an_apparmor_that_can_read_it(image):
    profile = image.root / "etc/apparmor.d/corral"
    assert not profile.is_symlink()
    (profile.parent / "abi").mkdir(parents=True)
    (profile.parent / "abi/4.0").touch()

    image.chroot("dpkg", "--install", "/corral.deb")
    image.chroot("grep", "-q", '^profile corral "/usr/bin/corral"', "/etc/apparmor.d/corral")
    image.chroot("dpkg", "--remove", "corral")
    assert not profile.is_symlink()
    image.chroot("dpkg", "--install", "/corral.deb")


def test_a_clone_installs_itself(user):
    """It builds what is committed, from nothing, which takes minutes."""
    clone, prefix = user.folder / "clone", user.folder / "prefix"
    subprocess.run(["git", "clone", "--depth=1", SOURCE.as_uri(), clone], check=True)
    subprocess.run(["env", "-u", "CORRAL_BUILD", clone / "scripts/install", prefix], check=True)
    shutil.rmtree(clone)

    assert_works(user, prefix)
