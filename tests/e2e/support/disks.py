"""File systems in memory, which a test can fill, and whose syncs wait for nobody's writes."""

import contextlib
import os
import shutil

from support import namespace


@contextlib.contextmanager
def small_disk(user, folder, size="256k", files=400):
    options = f"size={size},nr_inodes={files},mode=0700"
    namespace.mount("none", user.mkdir(folder), "tmpfs", options=options)
    try:
        yield user.own(folder)
    finally:
        namespace.unmount(folder)


@contextlib.contextmanager
def home_in_memory(user):
    with small_disk(user, user.home, "64m", 100000):
        yield user.mkdir(user.project)


@contextlib.contextmanager
def filled(disk, of="pages", spare=0):
    """Meanwhile the disk has room for only `spare` more pages, or files."""
    filler = disk / "filler"
    filler.mkdir()
    room = os.statvfs(disk)
    if of == "pages":
        (filler / "pages").write_bytes(bytes(max(0, room.f_bavail - spare) * room.f_bsize))
    else:
        for number in range(room.f_favail - spare):
            (filler / str(number)).touch()
    try:
        yield
    finally:
        shutil.rmtree(filler)
