"""Moves the test process into namespaces of its own, with no route out."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REMOUNT_READ_ONLY = 0x21
MS_REC = 0x4000
MS_PRIVATE = 0x40000
AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100
OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH, UMOUNT_NOFOLLOW = 1, 4, 8
SIOCSIFFLAGS = 0x8914
CAPABILITY_VERSION_3 = 0x20080522
PR_CAP_AMBIENT, AMBIENT_RAISE, AMBIENT_CLEAR_ALL = 47, 2, 4

IS_ROOT = os.geteuid() == 0
libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind=None, flags=0, options=None):
    kind, options = (text and text.encode() for text in (kind, options))
    checked(libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, options))


def mount_link(link, target):
    """Makes the file `target` seem to be that symbolic link."""
    tree = libc.open_tree(AT_FDCWD, os.fsencode(link), OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW)
    checked(tree)
    checked(libc.move_mount(tree, b"", AT_FDCWD, os.fsencode(target), MOVE_MOUNT_F_EMPTY_PATH))
    os.close(tree)


def unmount(target, flags=0):
    checked(libc.umount2(os.fsencode(target), 2 | flags))


def raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))


def gain_capabilities():
    """For an ordinary user, before any thread starts. pytest's workers inherit them."""
    uid, gid = os.getuid(), os.getgid()
    checked(libc.unshare(CLONE_NEWUSER))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, sets))
    sets[2], sets[5] = sets[1], sets[4]  # what is permitted becomes inheritable
    checked(libc.capset(header, sets))
    for number in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        checked(libc.prctl(PR_CAP_AMBIENT, AMBIENT_RAISE, number, 0, 0))


def isolate():
    """This process keeps its capabilities there; an ordinary user's children have none."""
    checked(libc.unshare(CLONE_NEWNS | CLONE_NEWNET))
    if not IS_ROOT:
        checked(libc.prctl(PR_CAP_AMBIENT, AMBIENT_CLEAR_ALL, 0, 0, 0))
    mount("none", "/", flags=MS_REC | MS_PRIVATE)
    mount("none", "/dev/shm", "tmpfs")  # servers that are killed leave their segments there
    raise_loopback()
