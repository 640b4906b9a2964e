"""caseless_fs.py SOURCE TARGET: shows a folder as a Windows drive does, in any letter case.

As with WSL's 9p, it is the server that matches names, so the kernel sees a file per spelling.
"""

import os
import sys

from fusepy import FUSE, Operations


class Caseless(Operations):
    def __call__(self, operation, path, *arguments):
        real = sys.argv[1]
        for name in filter(None, path.split("/")):
            twins = (it for it in os.listdir(real) if it.lower() == name.lower())
            real = os.path.join(real, next(twins, name))
        return super().__call__(operation, real, *arguments)

    def getattr(self, path, handle=None):
        status = os.lstat(path)
        fields = "st_mode st_ino st_nlink st_uid st_gid st_size st_atime st_mtime st_ctime"
        return {field: getattr(status, field) for field in fields.split()}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(path)]

    def read(self, path, size, offset, handle):
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, offset)


FUSE(Caseless(), sys.argv[2], foreground=True, allow_other=True, use_ino=True, ro=True)
