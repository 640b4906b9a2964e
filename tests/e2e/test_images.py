"""--image: an image is the sandbox's system, and is hostile until it is unpacked."""

import functools
import json
import platform
import pwd
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from support import images
from support.images import Image, busybox, busybox_layer, entry, file, folder, layer, link
from support.lab import is_listening
from support.tools import CACHE, require
from support.user import wait_until

pytest_plugins = ["support.lab", "support.images", "support.agents"]

REFERENCE = "registry.test/box"


@pytest.fixture(autouse=True)
def skopeo():
    require("skopeo")


def stored(user):
    names = user.home.glob(".local/state/corral/images.v1/*")
    return sorted(it.name.replace("-", ":") for it in names if it.name != "names")


def from_archive(user, image):
    return ["--image", user.write(user.home / "image.tar", image.archive())]


def on(user, image, script, *flags, **options):
    return user.confined_sh(script, flags=[*from_archive(user, image), *flags], **options)


@functools.cache
def with_git():
    """And so with glibc. apt-get brings the C++ libraries that Node, or corral's sudo, may load."""
    programs = ["/usr/bin/git", "/usr/bin/apt-get"]
    for name in ("dl.so.2", "rt.so.1", "pthread.so.0"):
        programs += map(str, Path("/lib").glob(f"{platform.machine()}*/lib{name}"))
    return Image(busybox_layer(), images.layer_of_programs(*programs))


def test_the_image_is_the_system_and_the_rest_is_as_ever(anyone, lab):
    registry = lab.serve("registry.test", handler=images.registry_of({"box": busybox()}))
    lab.serve("allowed.test", port=80)
    anyone.write(".env", "decoy")
    anyone.write(anyone.home / "private", "decoy")
    script = """cat /etc/marker; echo $FROM_IMAGE; whoami; echo made >made; echo kept >~/kept
        wget -qO- allowed.test; cat .env ~/private /etc/debian_version /usr/bin/git || :
        touch /etc/new /bin/busybox /new || echo read-only; echo ./evil >.envrc"""
    flags = ["--image", REFERENCE, "--allow", "allowed.test:80", "--deny", ".env"]
    result = anyone.confined_sh(script, flags=flags)
    name = pwd.getpwuid(anyone.uid).pw_name if anyone.uid else "corral"
    expected = ["of the image", "yes", name, "hello from allowed.test", "read-only"]
    assert result.stdout.splitlines() == expected
    assert (anyone.project / "made").exists() and not (anyone.project / ".envrc").exists()

    asked = len(registry.requests)
    assert anyone.confined_sh("cat ~/kept", flags=["--offline", *flags[:2]]).stdout == "kept\n"
    anyone.confined("true", flags=flags, cwd=anyone.mkdir("../other"), check=True)
    assert len(registry.requests) == asked and stored(anyone) == [busybox().digest]
    record = max(anyone.home.glob(".local/state/corral/projects/*/runs*/**/*.jsonl"))
    assert busybox().digest in record.read_text()


def test_layers_are_put_together_as_an_engine_would(user):
    lower = layer(*(file(name) for name in ("srv/gone", "srv/all/a", "srv/kept", "srv/folder/x")),
                  link("srv/link", "/etc"))  # fmt: skip
    upper = layer(
        file("srv/.wh.gone"),
        file("srv/all/b"),
        file("srv/all/.wh..wh..opq"),
        file("srv/folder", "now a file"),
        file("srv/link/inner"),
        folder("srv/closed", 0o500),
        file("srv/closed/shadow", "read", 0),
        entry("srv/hard", tarfile.LNKTYPE, linkname="srv/all/b"),
        entry("srv/pipe", tarfile.FIFOTYPE),
        entry("dev/null", tarfile.CHRTYPE, devmajor=1, devminor=3),
        file("srv/setuid", "", 0o6755),
        file("top", "at the top"),
    )
    script = "cd /srv; find . ! -type d | sort; cat /top closed/shadow; find . -perm -4000"
    result = on(user, Image(busybox_layer(), lower, upper), script)
    names = "all/b closed/shadow folder hard kept link/inner setuid".split()
    assert result.stdout.splitlines() == [*(f"./{name}" for name in names), "at the topread"]


def test_no_link_in_an_image_leads_to_the_host(user):
    victim = user.mkdir(user.home / "victim")
    user.write(victim / "passwd", "decoy:x:1:1::/:/bin/sh\n")
    first = layer(link("out", victim), link("etc/passwd", victim / "passwd"), link("var", victim))
    second = layer(file("out/planted"), file("out/.wh.passwd"), link("etc/hosts", victim / "hosts"))
    result = on(user, Image(busybox_layer(), first, second), "cat /etc/passwd /etc/hosts")
    assert result.returncode == 0 and "decoy" not in result.stdout
    assert [it.name for it in victim.iterdir()] == ["passwd"]


BAD_IMAGES = {
    "a path that climbs": (lambda: Image(layer(file("../../../../planted"))), "'..'"),
    "a file behind a link": (lambda: Image(layer(link("a", "/tmp"), file("a/b"))), "tar: a/b"),
    "a whiteout of the parent": (lambda: Image(layer(file(".wh..."))), "names no file"),
    "no tar": (lambda: Image(b"\x1b[2Jnot a tar" * 100), "tar cannot unpack"),
    "another processor": (lambda: Image(layer(), architecture="s390x"), "for linux/s390x"),
    "too deep": (lambda: Image(layer(file("a/" * 200 + "b"))), "more than 128 folders"),
    "too many layers": (lambda: Image(*[layer()] * 257), "more than 256 layers"),
    "too large": (lambda: Image(layer(file("big", bytes(80 << 20)))), "more than 20MB"),
    "too many files": (
        lambda: Image(layer(folder("a"))[:512] * 1_000_001 + bytes(1024)),
        "more than 1000000 files",
    ),
}
QUICK = ("a path that climbs", "too large")


@pytest.mark.parametrize(
    "case",
    [it if it in QUICK else pytest.param(it, marks=pytest.mark.slow) for it in BAD_IMAGES],
)
def test_a_bad_image_is_refused_and_leaves_nothing(user, case):
    make, reason = BAD_IMAGES[case]
    result = on(user, make(), "true", "--disk", "20MB", timeout=300)
    assert result.returncode == 125 and reason in result.stderr and "\x1b" not in result.stderr
    assert stored(user) == [] and not list(user.folder.rglob("planted"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, "cut", "other bytes"])
def test_a_failed_or_killed_pull_leaves_nothing(user, lab, how):
    begun, go_on = threading.Event(), threading.Event()

    class Stalling(images.registry_of({"box": busybox()})):
        def send_blob(self, content):
            if go_on.is_set() or len(content) < 10_000:
                return self.reply(content)
            if how == "other bytes":
                return self.reply(content[::-1])
            self.reply(content[:5000], Content_Length=len(content))
            begun.set()
            self.close_connection = how == "cut" or go_on.wait(60)

    lab.serve("registry.test", handler=Stalling)
    pull = user.start_confined("true", flags=["--image", REFERENCE])
    if isinstance(how, int):
        assert begun.wait(60) and stored(user)
        pull.send_signal(how)
    assert pull.wait(60) == (-how if isinstance(how, int) else 125)
    wait_until(lambda: not stored(user), lambda: stored(user))
    go_on.set()
    user.confined("true", flags=["--image", REFERENCE], check=True)


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["--image", "Node 22"], "is not the name of an image"),
        (["--image", "./missing.tar"], "does not exist"),
        (["--image", "./linked.tar"], "a link that a sandbox could have made"),
        (["--image", REFERENCE, "--offline"], "not stored yet"),
        (["--image", "devcontainer"], "no .devcontainer/devcontainer.json"),
    ],
)
def test_a_source_that_cannot_be_used_is_refused(user, flags, reason):
    user.link("linked.tar", user.write(user.home / "private.tar"))
    result = user.confined("true", flags=flags)
    assert result.returncode == 125 and reason in result.stderr


def dev_container(user, **keys):
    text = "\ufeff// a comment\r\n" + json.dumps(keys, indent=2)[:-2] + ",\r\n}\r\n"
    user.write(".devcontainer/devcontainer.json", text)
    return ["--image", "devcontainer"]


def test_a_dev_container_gives_its_image_variables_and_commands(user, lab):
    lab.serve("registry.test", handler=images.registry_of({"box": busybox()}))
    flags = dev_container(
        user,
        image=REFERENCE,
        containerEnv={"PLACE": "${containerWorkspaceFolder}", "KEY": "${localEnv:KEY:none}"},
        remoteEnv={"PATH": "${containerEnv:PATH}:/more"},
        postCreateCommand={"one": "echo noise; cat /etc/marker >>made", "two": ["touch", "a b"]},
        initializeCommand=f"touch {user.home}/planted",
        mounts=[f"source={user.home},target=/mnt,type=bind"],
        runArgs=["--privileged"],
        privileged=True,
        remoteUser="node",
    )
    for _ in range(2):
        script = "echo $PLACE $KEY $PATH; cat made; cat; ls /mnt || :"
        result = user.confined_sh(script, flags=flags, env={"KEY": "decoy"}, input="typed\n")
        words = [str(user.project), "none", "/usr/local/bin:/usr/bin:/bin:/more:/run/corral/bin"]
        assert result.stdout == " ".join(words) + "\nof the image\ntyped\n"
        assert "initializeCommand, mounts, runArgs, privileged, localEnv:KEY" in result.stderr
        assert "left out: remoteUser" in result.stderr
    assert (user.project / "a b").exists() and not (user.home / "planted").exists()

    flags = dev_container(user, image=REFERENCE, postCreateCommand="exit 3")
    failed = user.confined("echo", "ran", flags=flags)
    assert (failed.returncode, failed.stdout) == (125, "") and "status 3" in failed.stderr


@pytest.mark.parametrize(
    "text, reason",
    [
        ('{\n"image": "a"\n"name": "b"}', "devcontainer.json:3"),
        ('{"image": "oci-archive:/etc/private.tar"}', "devcontainer.json"),
        ('{"image": ["a"]}', "image must be text"),
        ('{"dockerComposeFile": "c.yml"}', "--containers"),
        ('{"build": {"dockerfile": "../../.ssh/id"}}', "outside the project"),
        ("{}", "neither image nor"),
    ],
)
def test_a_dev_containers_file_that_makes_no_sense_is_refused(user, text, reason):
    user.write(".devcontainer/devcontainer.json", text)
    result = user.confined("true", flags=["--image", "devcontainer"])
    assert result.returncode == 125 and reason in result.stderr


@pytest.mark.slow
def test_a_dev_containers_dockerfile_is_built_in_a_sandbox(user, lab, engine_host):
    lab.serve("registry.test", handler=images.registry_of({"box": busybox()}))
    denied = lab.serve("denied.test", port=80)
    user.write("note", "copied\n")
    steps = f"FROM {REFERENCE}\nARG WORD\nCOPY note /etc/\nENV SET=yes\n"
    steps += "RUN echo $WORD >>/etc/note; wget -qO- denied.test || echo refused >>/etc/note\n"
    user.write(".devcontainer/Dockerfile", steps)
    build = {"dockerfile": "Dockerfile", "context": "..", "args": {"WORD": "built"}}
    flags = dev_container(user, build=build, postCreateCommand="echo $SET >made")
    closed = user.confined("true", flags=flags, timeout=300)
    assert closed.returncode == 125 and "--allow registry.test" in closed.stderr
    for is_first in (True, False):
        more = ["--allow", "registry.test"]
        result = user.confined("cat", "/etc/note", "made", flags=flags + more, timeout=300)
        assert result.stdout.split() == ["copied", "built", "refused", "yes"]
        assert ("building" in result.stderr) == is_first
    assert denied.connections == 0


@pytest.mark.slow
def test_an_image_of_podmans_own_store_is_followed_when_it_changes(root):
    require("podman")
    for image, word in ((busybox(), "yes"), (Image(busybox_layer(), env=["FROM_IMAGE=2"]), "2")):
        root.env["CONTAINERS_STORAGE_CONF"] = str(root.home / "storage.conf")
        folders = f'graphroot = "{root.home}/graph"\nrunroot = "{root.home}/run"\n'
        root.write(root.home / "storage.conf", '[storage]\ndriver = "vfs"\n' + folders)
        root.run("podman", "load", "-i", root.write("box.tar", image.archive()), check=True)
        result = root.confined_sh("echo $FROM_IMAGE", flags=["--image", "localhost/box"])
        assert result.stdout == word + "\n"


@pytest.mark.slow
def test_a_real_registry_on_loopback(user):
    require("docker-registry")
    settings = f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: {user.home}/registry}}}}\n"
    user.write("registry.yml", settings + "http: {addr: '127.0.0.1:5000'}\n")
    user.start("docker-registry", "serve", "registry.yml", stderr=subprocess.DEVNULL)
    user.run("tar", "-xf", user.write("box.tar", busybox().archive()), check=True)
    wait_until(lambda: is_listening("127.0.0.1", 5000))
    user.sh("skopeo copy --dest-tls-verify=false oci:. docker://localhost:5000/box:1", check=True)
    for name in ("box:1", "box:1@" + busybox().digest):
        result = user.confined("cat", "/etc/marker", flags=["--image", "localhost:5000/" + name])
        assert result.stdout == "of the image\n"
    assert stored(user) == [busybox().digest]


def test_git_and_the_guard_work_with_the_images_git(user):
    commit = "git -c user.name=a -c user.email=a@b.test commit -qam"
    user.sh(f"git init -qb one; echo one >.envrc; git add .; {commit} 1; git switch -qc two; "
            f"echo two >.envrc; {commit} 2", check=True)  # fmt: skip
    script = "git switch -q one; cat .envrc; git config user.name ada; git config core.pager ./evil"
    assert on(user, with_git(), script).stdout == "one\n"
    assert user.sh("cat .envrc; git config user.name; git config core.pager").stdout == "one\nada\n"


def test_sudo_installs_stay_with_the_project_and_that_image(anyone):
    install = "sudo sh -c 'echo more >>/etc/marker; mkdir -p /usr/lib/tool'"
    image = with_git()
    on(anyone, image, install, "--sudo", check=True)
    show = "cat /etc/marker; ls /usr/lib/tool || echo none"
    assert on(anyone, image, show, "--sudo").stdout == "of the image\nmore\n"
    assert on(anyone, image, show).stdout == "of the image\nnone\n"
    assert on(anyone, busybox(), show, "--sudo").stdout == "of the image\nnone\n"


@pytest.mark.slow
def test_sudo_installs_a_package_in_a_debian_image(user):
    require("dpkg-deb")
    if not (CACHE / "container-root").exists():
        pytest.skip("scripts/test --slow, run by root, makes the Debian root")
    root = subprocess.check_output(["tar", "-cC", CACHE / "container-root", "."])
    control = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n"
    user.write("tool/DEBIAN/control", control)
    user.write("tool/usr/bin/tool", "#!/bin/sh\necho installed\n", 0o755)
    user.sh("dpkg-deb -b tool", check=True)
    script = "sudo apt-get install -y ./tool.deb >&2; sudo useradd other; tool; sudo id -u"
    assert on(user, Image(root), script, "--sudo", timeout=300).stdout == "installed\n0\n"


@pytest.mark.slow
def test_sudo_works_with_musl(user):
    require("musl-gcc")
    source = '#include <stdio.h>\n#include <unistd.h>\nint main() { printf("%d", getuid()); }'
    user.run("musl-gcc", "-o", "uid", user.write("uid.c", source), check=True)
    loader = next(Path("/lib").glob("ld-musl-*"))
    image = Image(busybox_layer(), layer(file(str(loader)[1:], loader.read_bytes(), 0o755)))
    assert on(user, image, "sudo ./uid", "--sudo").stdout == "0"


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("image", [busybox, with_git])
def test_the_hosts_agent_runs_in_it(user, install_agents, agent, image):
    install_agents(user, agent)
    outside = user.run(agent, "--version", check=True).stdout
    assert user.corral(*from_archive(user, image()), agent, "--version").stdout == outside


def test_a_kept_sandbox_takes_commands_and_clean_leaves_its_image(user):
    name = user.corral(
        "create", *from_archive(user, busybox()), "--review", check=True
    ).stdout.strip()
    try:
        user.corral("clean", "--images", check=True)
        assert user.corral("exec", name, "--", "cat", "/etc/marker").stdout == "of the image\n"
    finally:
        user.corral("stop", name, check=True)
    assert "1 stored image" in user.corral("clean", "--images").stderr and stored(user) == []


@pytest.mark.slow
def test_verify_holds_on_an_image(user):
    assert user.corral("verify", *from_archive(user, busybox()), timeout=300).returncode == 0
