"""What scripts/release makes: each package in a clean root, the installer and the GitHub action."""

import base64
import contextlib
import functools
import hashlib
import http.server
import json
import os
import re
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from conftest import SOURCE, TESTER_ID
from support import namespace
from support.tools import CACHE
from support.user import listing

RELEASE = Path(os.environ.get("CORRAL_RELEASE", ""))
VERSION = RELEASE.name
TARBALL = RELEASE / f"corral-{VERSION}-linux-x86_64.tar.gz"
CONDA = Path(os.environ.get("CORRAL_CONDA_PREFIX") or CACHE / "conda")
OLD_GLIBC = CONDA / "conda-release/x86_64-conda-linux-gnu/sysroot"
PARTS_OF_GLIBC = r"lib(c|m|dl|rt|util|pthread)\.so\.\d|ld-linux-.*"
PROCESSORS = {"x86_64": ("X86-64", "amd64"), "aarch64": ("AArch64", "arm64")}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not VERSION, reason="it needs the packages: use tests/release/run"),
]


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def unpack(tarball, folder):
    folder.mkdir(parents=True, exist_ok=True)
    output("tar", "-xf", tarball, "--strip-components=1", "-C", folder)
    return folder


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def site(user):
    """A folder, and the address that serves it."""
    folder = user.mkdir(user.folder / "site")
    with serving(folder) as address:
        yield folder, address


@pytest.fixture
def install(user, site):
    """Runs the installer, with the tarball at the site."""
    for file in (RELEASE / "install.sh", TARBALL):
        shutil.copy(file, site[0])
    return functools.partial(user.run, "sh", site[0] / "install.sh", "--from", site[1])


def assert_confines(user, *corral):
    user.write(user.home / "private", "seen")
    script = f"echo started; cat {user.home}/private"
    assert user.sh(script).stdout == "started\nseen"
    assert user.run(*corral, "run", "--", "sh", "-c", script).stdout == "started\n"


class CleanRoot:
    """A root with nothing of this machine's but /proc, /sys and /dev."""

    def __init__(self, folder):
        self.path = folder
        for name in ("proc", "sys", "dev", "tmp", "var/tmp", "home/ada/project", "etc", "old"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        output("chmod", "1777", folder / "tmp", folder / "var/tmp")
        output("chown", "-R", f"{TESTER_ID}:{TESTER_ID}", folder / "home/ada")
        (folder / "etc/passwd").write_text(f"ada:x:{TESTER_ID}:{TESTER_ID}::/home/ada:/bin/sh\n")
        (folder / "etc/hosts").write_text("127.0.0.1 localhost\n")

    def run(self, script, uid=TESTER_ID):
        def enter():
            # After a chroot the kernel would refuse a user namespace.
            namespace.checked(namespace.libc.unshare(namespace.CLONE_NEWNS))
            for source, target in (
                (self.path, ""),
                *((f"/{n}", n) for n in ("proc", "sys", "dev")),
            ):
                flags = namespace.MS_BIND | namespace.MS_REC
                namespace.mount(source, self.path / target, flags=flags)
            os.chdir(self.path)
            namespace.checked(namespace.libc.pivot_root(b".", b"old"))
            namespace.unmount("/old")
            os.chdir("/home/ada/project")
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)

        env = {"HOME": "/home/ada", "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/bin"}
        return output("/bin/sh", "-ec", script, preexec_fn=enter, env=env, timeout=600)

    def assert_confines(self, corral="corral"):
        script = "echo seen >~/private; {0} run -- sh -c 'echo started; cat ~/private' || true"
        assert self.run(script.format(corral) + "; cat ~/private") == "started\nseen\n"


@pytest.fixture
def oldest(user):
    """glibc 2.28 and BusyBox, and no other library."""
    root = CleanRoot(user.folder / "root")
    (root.path / "usr/bin").mkdir(parents=True)
    shutil.copytree(OLD_GLIBC / "lib64", root.path / "usr/lib64", symlinks=True)
    for name in ("bin", "lib64"):
        (root.path / name).symlink_to(f"usr/{name}")
    shutil.copy("/bin/busybox", root.path / "usr/bin")
    for name in set(output("/bin/busybox", "--list").split()) - {"busybox"}:
        (root.path / "usr/bin" / name).symlink_to("busybox")
    assert "version 2.28" in root.run("/lib64/libc.so.6")
    return root


@pytest.fixture
def debian(user):
    layers = [user.mkdir(user.folder / name) for name in ("root", "upper", "work")]
    options = f"lowerdir={CACHE}/container-root,upperdir={layers[1]},workdir={layers[2]}"
    namespace.mount("overlay", layers[0], "overlay", options=options)
    os.chown(layers[0], 0, 0)
    yield CleanRoot(layers[0])
    namespace.unmount(layers[0])


def test_the_checksums_cover_every_file():
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=RELEASE).splitlines()

    assert {line.removesuffix(": OK") for line in checked} == {*os.listdir(RELEASE)} - {
        "SHA256SUMS"
    }


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_programs_need_only_an_old_glibc(tmp_path, processor):
    prefix = unpack(RELEASE / f"corral-{VERSION}-linux-{processor}.tar.gz", tmp_path)
    files = [file for file in prefix.rglob("*") if file.is_file()]
    programs = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]

    assert prefix / "libexec/corral/corral-gateway" in programs
    for program in programs:
        facts = output("readelf", "--file-header", "--dynamic", "--version-info", program)
        assert PROCESSORS[processor][0] in facts
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", facts):
            assert re.fullmatch(PARTS_OF_GLIBC, library), program
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))) <= 28, program
        assert not re.search(r"\((RELR|RPATH|RUNPATH)\)", facts) and "BIND_NOW" in facts


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_kind_of_package_has_the_same_files(tmp_path, processor):
    prefix = unpack(RELEASE / f"corral-{VERSION}-linux-{processor}.tar.gz", tmp_path / "tar")
    deb = RELEASE / f"corral_{VERSION}_{PROCESSORS[processor][1]}.deb"
    rpm = RELEASE / f"corral-{VERSION}-1.{processor}.rpm"
    npm = RELEASE / f"npm-corral-linux-{'x64' if processor == 'x86_64' else 'arm64'}.tgz"
    output("dpkg-deb", "--extract", deb, tmp_path / "deb")
    files = {name for name in listing(prefix) if (prefix / name).is_file()}

    assert files <= {*listing(unpack(npm, tmp_path / "npm"))}
    assert files - {"share/zsh/site-functions/_corral"} <= {*listing(tmp_path / "deb/usr")}
    assert {f"/usr/{name}" for name in files} <= {*output("rpm", "-qpl", rpm).splitlines()}
    assert output("dpkg-deb", "--field", deb, "Depends") == "libc6 (>= 2.28)\n"
    assert output("rpm", "-qp", "--queryformat=%{arch}", rpm) == processor
    assert VERSION in (prefix / "share/man/man1/corral.1").read_text()
    licences = prefix / "share/doc/corral/licenses"
    bundled = re.findall(r"^(\S+) \d\S+$", (licences / "README").read_text(), re.MULTILINE)
    assert {"openssl", "libseccomp", "fmtlib", "gcc-12"} <= {*bundled}
    assert all((licences / name).stat().st_size for name in bundled)


def test_the_installer_and_the_sandbox_work_on_the_oldest_glibc(oldest, site, install):
    oldest.run(f"wget -qO- {site[1]}/install.sh | sh -s -- --from {site[1]}")
    corral = "/home/ada/.local/bin/corral"

    oldest.assert_confines(corral)
    port = site[1].rpartition(":")[2]
    fetch = f"wget -qO- http://localhost:{port}/install.sh"
    assert oldest.run(f"{corral} run --allow localhost:{port} -- {fetch}").startswith("#!")
    report = json.loads(oldest.run(f"{corral} verify --json"))
    assert report["summary"]["breached"] == 0 and report["summary"]["held"] >= 100


def test_a_review_sets_modes_on_the_oldest_glibc(oldest):
    """That glibc refuses to change a mode without following links."""
    unpack(TARBALL, oldest.path / "usr/local")
    oldest.run("mkdir folder; echo old >file")

    oldest.run("corral run --review --name one -- sh -c 'echo new >file; chmod 700 file folder'")
    oldest.run("corral apply one")

    assert oldest.run("cat file; stat -c %a file folder").split() == ["new", "700", "700"]


def test_the_deb_installs_and_goes(debian):
    shutil.copy(RELEASE / f"corral_{VERSION}_amd64.deb", debian.path / "corral.deb")
    debian.run("dpkg --install /corral.deb", uid=0)

    debian.assert_confines()
    debian.run("dpkg --remove corral; test ! -e /usr/libexec/corral", uid=0)


def test_the_rpm_installs_and_goes(oldest):
    """That root has no database of packages in which rpm would find its glibc."""
    rpm = ("rpm", "--root", oldest.path, "--dbpath", "/var/lib/rpm")
    output(*rpm, "--install", "--nodeps", RELEASE / f"corral-{VERSION}-1.x86_64.rpm")

    oldest.assert_confines()
    assert '"/usr/bin/corral"' in oldest.run("cat /usr/share/corral/apparmor/corral")
    output(*rpm, "--erase", "corral")
    assert not (oldest.path / "usr/libexec/corral").exists()


def publish_npm_packages(folder, address):
    """Lays the folder out as a registry. Returns the name of the package that users ask for."""
    for package in sorted(RELEASE.glob("npm-*.tgz")):
        with tarfile.open(package) as archive:
            manifest = json.load(archive.extractfile("package/package.json"))
        digest = base64.b64encode(hashlib.sha512(package.read_bytes()).digest()).decode()
        manifest["dist"] = {"tarball": f"{address}/{package.name}", "integrity": f"sha512-{digest}"}
        index = {"dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}}
        shutil.copy(package, folder)
        (folder / manifest["name"]).parent.mkdir(exist_ok=True)
        (folder / manifest["name"]).write_text(json.dumps({"name": manifest["name"], **index}))
    return manifest["name"]


def test_npx_and_a_global_install_run_it(user, site):
    name = publish_npm_packages(*site)
    user.env |= {"npm_config_registry": site[1], "npm_config_prefix": str(user.home / "npm")}
    user.env |= {"npm_config_audit": "false", "npm_config_update_notifier": "false"}

    assert_confines(user, "npx", "--yes", name)
    user.run("npm", "install", "--global", name, check=True)
    assert_confines(user, user.home / "npm/bin/corral")
    shutil.rmtree(user.home / "npm/lib/node_modules" / name / "node_modules")
    result = user.run(user.home / "npm/bin/corral", "--version")
    assert result.returncode == 125 and "optional dependencies" in result.stderr


def test_the_installer_replaces_an_install_that_is_running(user, install):
    prefix = user.home / "my tools"
    kept = user.write(prefix / "bin/other", "mine")
    install("--prefix", prefix, check=True)
    stale = user.write(prefix / "libexec/corral/stale")
    running = user.start(prefix / "bin/corral", "run", "--", "sh", "-c", "echo ready; cat")
    assert running.stdout.readline() == "ready\n"

    assert "to your PATH" in install("--prefix", "../my tools", check=True).stdout

    assert (running.communicate("still")[0], running.returncode) == ("still", 0)
    assert kept.read_text() == "mine" and not stale.exists()
    assert sorted(os.listdir(prefix)) == ["bin", "libexec", "share"]
    assert f'"{prefix}/bin/corral"' in (prefix / "share/corral/apparmor/corral").read_text()
    assert_confines(user, prefix / "bin/corral")


@pytest.mark.parametrize(
    "damage, reason",
    [
        (lambda file: file.write_bytes(file.read_bytes() + b"\0"), "checksum"),
        (lambda file: os.truncate(file, 100_000), "checksum"),
        (Path.unlink, "cannot download"),
    ],
)
def test_the_installer_refuses_a_bad_download_and_changes_nothing(
    user, site, install, damage, reason
):
    old = user.write(user.home / ".local/bin/corral", "old")
    damage(site[0] / TARBALL.name)

    result = install()

    assert result.returncode == 1 and reason in result.stderr
    assert listing(user.home / ".local") == ["bin", "bin/corral"] and old.read_text() == "old"


def test_the_installer_names_what_else_is_wrong(user, install):
    uname = user.write("tools/uname", '#!/bin/sh\n[ "$1" = -s ] && echo Linux || echo s390x', 0o755)

    assert "usage" in install("--prefix").stderr
    assert "use sudo" in install("--prefix", user.folder.parent).stderr
    assert "linux-s390x" in install(env={"PATH": f"{uname.parent}:/usr/bin:/bin"}).stderr


def install_by_action(user, address):
    action = user.mkdir(user.folder / "action")
    for part in ("scripts", "packaging"):
        shutil.copytree(SOURCE / part, action / part)
    shutil.copy(SOURCE / "CMakeLists.txt", action)
    (action / "scripts/install").write_text("#!/bin/sh\necho built\n")
    env = {"RUNNER_TEMP": str(user.home), "GITHUB_PATH": str(user.write("path"))}
    env |= {"GITHUB_SERVER_URL": address, "ACTION_REPOSITORY": "acme/corral"}
    return user.run(action / "packaging/action/install", env=env, check=True).stdout


def test_the_action_installs_the_release(user, site):
    (site[0] / "acme/corral/releases/download").mkdir(parents=True)
    (site[0] / f"acme/corral/releases/download/v{VERSION}").symlink_to(RELEASE.resolve())

    assert "built" not in install_by_action(user, site[1])
    assert_confines(user, Path((user.project / "path").read_text().strip(), "corral"))


def test_the_action_builds_a_version_that_has_no_release(user, site):
    assert install_by_action(user, site[1]) == "built\n"
