"""Only scripts/release links for glibc 2.28, so this finds sooner a function that it would lack."""

import platform
import re
import subprocess

import pytest
from conftest import BUILD, SOURCE

# glibc 2.28 has these too: in libpthread, libdl, librt or libutil, or under an older version.
MOVED = r"""(?x)
    __libc_start_main | (__)?pthread_(?!\w*clock(wait|lock|rdlock|wrlock|join))\w+
    | sem_(?!clock)\w+ | dl(open|close|sym|error|addr) | timer_\w+ | shm_\w+ | openpty | forkpty
    | login_tty | [fl]?stat(at)?(64)? | mknod(at)? | exp2?f? | log2?f? | powf?
"""


def lacking(programs):
    supplied = (SOURCE / "packaging/glibc/newer_functions.cpp").read_text()
    symbols = subprocess.check_output(["readelf", "--dyn-syms", "--wide", *programs], text=True)
    return {
        name
        for name, minor in re.findall(r"(\w+)@GLIBC_2\.(\d+)", symbols)
        if int(minor) > 28
        and not re.fullmatch(MOVED, name)
        and not re.search(rf"(?m)^\w\S* {name}\b", supplied)
    }


@pytest.mark.skipif(platform.libc_ver()[1] != "2.36", reason="a release is built on glibc 2.36")
def test_packaging_glibc_supplies_each_newer_function(tmp_path):
    source = "#include <unistd.h>\nint main() { return _Fork() + gettid(); }"
    subprocess.run(["c++", "-xc++", "-", "-o", tmp_path / "new"], input=source, text=True)
    assert lacking([tmp_path / "new"]) == {"_Fork"}

    files = [*BUILD.glob("bin/*"), *BUILD.glob("libexec/corral/*")]
    assert not lacking(f for f in files if f.is_file() and f.read_bytes().startswith(b"\x7fELF"))
