"""File calls that answer otherwise on macOS. A preloaded library makes Linux's answer so."""

import subprocess

import pytest
from support.tools import require
from test_mac_launcher import mac  # noqa: F401

pytestmark = pytest.mark.unsanitized

LIKE_MACOS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From within data, SEEK_DATA finds the data after the next hole. */
off_t lseek(int file, off_t at, int how) {
  if (how == SEEK_DATA && at > 0) at = syscall(SYS_lseek, file, at, SEEK_HOLE);
  if (how == SEEK_DATA && at < 0) return -1;
  return syscall(SYS_lseek, file, at, how);
}

/* A link to a file named "closed" has the mode 0. */
static int is_closed(int folder, const char *path) {
  char target[8] = "";
  return syscall(SYS_readlinkat, folder, path, target, 7) > 0 && !strcmp(target, "closed");
}

ssize_t readlinkat(int folder, const char *path, char *target, size_t size) {
  if (!is_closed(folder, path)) return syscall(SYS_readlinkat, folder, path, target, size);
  errno = EACCES;
  return -1;
}

ssize_t readlink(const char *path, char *target, size_t size) {
  return readlinkat(AT_FDCWD, path, target, size);
}

int lstat(const char *path, struct stat *status) {
  if (fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW) < 0) return -1;
  if (is_closed(AT_FDCWD, path)) status->st_mode = S_IFLNK;
  return 0;
}
"""


@pytest.fixture
def like_macos(mac):  # noqa: F811
    require("gcc")
    library = mac.folder / "like-macos.so"
    command = ["gcc", "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(command, input=LIKE_MACOS, text=True, check=True)
    mac.env["LD_PRELOAD"] = str(mac.own(library))
    return mac


def test_a_change_far_into_a_file_is_applied(like_macos):
    file = like_macos.write("large", "a" * 300_000)
    script = "printf b | dd of=large bs=1 seek=200000 conv=notrunc"

    like_macos.confined_sh(script, flags=["--review"], env={"CORRAL_REVIEW_METHOD": "copy"})
    assert "b" not in file.read_text()
    like_macos.corral("apply", "--yes")

    assert file.read_text() == "a" * 200_000 + "b" + "a" * 99_999


def test_a_guarded_link_that_cannot_be_read_is_held(like_macos):
    like_macos.write("sub/closed", "./evil\n")

    result = like_macos.confined("ln", "-s", "closed", "sub/.envrc")

    assert "sub/.envrc" in result.stderr and not (like_macos.project / "sub/.envrc").exists()
