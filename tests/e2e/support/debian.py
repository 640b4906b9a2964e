"""Debian packages, and a repository of them on the loopback address."""

import contextlib
import functools
import hashlib
import http.server
import subprocess
import threading
from pathlib import Path


def build_package(folder, name, files, version="1.0", fields="", **scripts):
    """`files` maps a path to (content, mode). `scripts` are postinst and its like."""
    tree = folder / f"{name}.tree"
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}"
    control += "Maintainer: A <a@b.test>\nDescription: for a test\n"
    scripts = {
        f"DEBIAN/{key}": (f"#!/bin/sh\nset -e\n{text}\n", 0o755) for key, text in scripts.items()
    }
    for path, (content, mode) in {**files, **scripts, "DEBIAN/control": (control, 0o644)}.items():
        file = tree / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        file.chmod(mode)
    for inner in [tree, *tree.rglob("*/")]:
        if inner.is_dir():
            inner.chmod(0o755)
    package = folder / f"{name}.deb"
    subprocess.run(["dpkg-deb", "-Znone", "--root-owner-group", "-b", tree, package], check=True)
    content = package.read_bytes()
    with (folder / "Packages").open("a") as index:
        index.write(f"{control}Filename: ./{package.name}\nSize: {len(content)}\n")
        index.write(f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n")
    return package


def build_upgrade(folder, name, extra):
    """A later version of one of the host's packages: its own files, and `extra`."""
    listed = subprocess.check_output(["dpkg-query", "--listfiles", name], text=True).split("\n")
    paths = [Path(line) for line in listed if line.startswith("/") and "/locale/" not in line]
    files = {
        str(path): (path.read_bytes(), path.stat().st_mode) for path in paths if path.is_file()
    }
    return build_package(folder, name, {**files, **extra}, version="99:1")


@contextlib.contextmanager
def serve_repository(folder):
    """Gives the port."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()
