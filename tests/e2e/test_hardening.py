"""Every program and library of a release build is hardened."""

import json
import re
import shlex
import subprocess

import pytest
from conftest import BUILD

# What readelf shows of each defence.
BY_THE_LINKER = {
    "position independent": r"Type: +DYN",
    "read-only relocations": r"GNU_RELRO",
    "immediate binding": r"BIND_NOW",
    "no executable stack": r"GNU_STACK .* RW  ",
}
BY_THE_COMPILER = {
    "stack protector": r"__stack_chk_fail",
    "fortify": r"__(?!stack)\w+_chk\b",
    "library assertions": r"__glibcxx_assert_fail|__replacement_assert",
}

CARELESS_PROGRAM = """
#include <cstring>
#include <string>
int main(int count, char** words) {
  char copy[16];
  std::memcpy(copy, words[0], count);
  return std::string(copy)[count];
}
"""
CARELESS_FLAGS = """-O1 -no-pie -fno-stack-protector -U_FORTIFY_SOURCE -static-libstdc++
    -static-libgcc -Wl,--gc-sections,-z,norelro,-z,lazy,-z,execstack"""


def missing_from(program):
    facts = subprocess.check_output(["readelf", "-hldsW", program], text=True)
    # These are too small to need each check, so only their flags can tell.
    is_small = program.suffix == ".so" or program.name == "corral-git"
    defences = BY_THE_LINKER | ({} if is_small else BY_THE_COMPILER)
    return {name for name, sign in defences.items() if not re.search(sign, facts)}


@pytest.fixture
def release():
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this is not a release build")


def test_each_shipped_binary_has_every_defence(release):
    programs = [BUILD / "bin/corral", *(BUILD / "libexec/corral").iterdir()]

    assert {"corral-gateway", "corral-sudo.so"} < {program.name for program in programs}
    assert [(each.name, lack) for each in programs for lack in missing_from(each)] == []


def test_each_shipped_source_is_compiled_with_the_defences(release):
    """One hardened object would be enough to leave the signs in a binary."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = [shlex.split(entry["command"]) for entry in entries]
    shipped = [words for words in commands if words[words.index("-o") + 1].startswith("src/")]

    assert shipped
    for words in shipped:
        last = {
            topic: [word for word in words if topic in word][-1]
            for topic in ("stack-protector", "_FORTIFY_SOURCE", "_GLIBCXX_ASSERTIONS")
        }
        assert last == {
            "stack-protector": "-fstack-protector-strong",
            "_FORTIFY_SOURCE": "-D_FORTIFY_SOURCE=2",
            "_GLIBCXX_ASSERTIONS": "-D_GLIBCXX_ASSERTIONS",
        }, words[-1]
        assert "-O0" not in words, "fortify needs the optimiser"


def test_a_program_without_the_defences_is_told_apart(tmp_path):
    program = tmp_path / "careless"
    command = ["c++", "-x", "c++", "-", "-o", program, *CARELESS_FLAGS.split()]
    subprocess.run(command, input=CARELESS_PROGRAM, text=True, check=True)

    assert missing_from(program) == {*BY_THE_LINKER, *BY_THE_COMPILER}
