"""Images made from this machine's own programs, a registry for them, and a host fit for an engine.

PYTEST_DONT_REWRITE
"""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import re
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import namespace
from support.lab import Site
from support.tools import require

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
FIRST_SUBORDINATE_ID = 3_000_000


def entry(name, kind=tarfile.REGTYPE, content=b"", mode=0o755, **more):
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size = kind, mode, len(content)
    for key, value in more.items():
        setattr(info, key, value)
    return info, content


def file(name, text="", mode=0o644):
    return entry(name, content=text if isinstance(text, bytes) else text.encode(), mode=mode)


def folder(name, mode=0o755):
    return entry(name, tarfile.DIRTYPE, mode=mode)


def link(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=str(target))


def layer(*entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


@functools.cache
def busybox_layer():
    require("busybox")
    names = subprocess.check_output(["busybox", "--list"], text=True).split()
    return layer(
        *(folder(name) for name in ("bin", "etc", "usr", "var", "home")),
        folder("tmp", 0o1777),
        file("bin/busybox", Path("/bin/busybox").read_bytes(), 0o755),
        *(link(f"bin/{name}", "busybox") for name in names if name != "busybox"),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n"),
        file("etc/group", "root:x:0:\npostgres:x:999:\n"),
        file("etc/marker", "of the image\n"),
    )


@functools.cache
def layer_of_programs(*paths):
    """The host's files and folders, with the libraries that their programs load."""
    files = {str(it) for path in paths for it in (Path(path), *Path(path).rglob("*"))}
    files = {name for name in files if os.path.isfile(name)}
    programs = [name for name in files if os.access(name, os.X_OK) or name.endswith(".so")]
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    files |= set(re.findall(r"(/\S+) \(0x", listed))
    return layer(*(file(name[1:], Path(name).read_bytes(), 0o755) for name in sorted(files)))


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Image:
    def __init__(self, *layers, env=(), architecture=ARCHITECTURE, command=("sh",)):
        self.blobs = {}
        config = {
            "os": "linux",
            "architecture": architecture,
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin", *env], "Cmd": command},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(it) for it in layers]},
            "history": [{"created": "2020-01-01T00:00:00Z"} for _ in layers],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self.add(json.dumps(config).encode(), "config.v1+json"),
            "layers": [
                self.add(gzip.compress(it, 1, mtime=0), "layer.v1.tar+gzip") for it in layers
            ],
        }
        self.manifest = json.dumps(manifest).encode()
        self.descriptor = self.add(self.manifest, "manifest.v1+json")
        self.digest = self.descriptor["digest"]

    def add(self, content, kind):
        self.blobs[digest_of(content)] = content
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def archive(self, name="localhost/box:latest"):
        named = {**self.descriptor, "annotations": {"org.opencontainers.image.ref.name": name}}
        return layer(
            file("oci-layout", '{"imageLayoutVersion": "1.0.0"}'),
            file("index.json", json.dumps({"schemaVersion": 2, "manifests": [named]})),
            *(file("blobs/" + key.replace(":", "/"), it) for key, it in self.blobs.items()),
        )


@functools.cache
def busybox():
    return Image(busybox_layer(), env=["FROM_IMAGE=yes"])


def registry_of(images, login=None):
    """A handler for `lab.serve` that gives out `images`, by name. They can be changed later."""

    class Registry(Site):
        def respond(self):
            if login and self.headers["Authorization"] != login:
                return self.reply("{}", 401, WWW_Authenticate='Basic realm="corp"')
            asked = re.fullmatch(r"/v2/(.+)/(manifests|blobs)/(.+)", self.path)
            image = asked and images.get(asked[1])
            if image and asked[2] == "manifests":
                return self.reply(image.manifest, Content_Type=MANIFEST_TYPE)
            if image and asked[3] in image.blobs:
                return self.send_blob(image.blobs[asked[3]])
            self.reply("{}", 200 if self.path == "/v2/" else 404)

        def send_blob(self, content):
            self.reply(content)

    return Registry


@pytest.fixture(scope="module")
def engine_host(scratch):
    """In this process's mounts alone: subordinate ids for the tester, and FUSE as udev has it."""
    require("podman", "crun", "newuidmap")
    if not namespace.IS_ROOT:
        pytest.skip("only root can lend the tester subordinate ids")
    own = scratch / "engine-host"
    own.mkdir(exist_ok=True)
    namespace.mount("none", own, "tmpfs")
    (own / "ids").write_text(f"tester:{FIRST_SUBORDINATE_ID}:65536\n")
    os.mknod(own / "fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    (own / "fuse").chmod(0o666)
    covers = {"/etc/subuid": "ids", "/etc/subgid": "ids", "/dev/fuse": "fuse"}
    for path, name in covers.items():
        namespace.mount(own / name, path, flags=namespace.MS_BIND)
    yield own / "ids"
    for path in (*covers, own):
        namespace.unmount(path)
