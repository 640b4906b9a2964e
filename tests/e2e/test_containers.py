"""corral in an unprivileged container, with the profiles of packaging/container."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from conftest import SOURCE
from support.containers import SECCOMP, loaded_apparmor_profiles
from support.tools import missing
from support.user import PYTHON

pytest_plugins = ["support.containers"]

FOR_SANDBOXES, FOR_COMMANDS = (group["names"] for group in SECCOMP["syscalls"])
NAMESPACE_FLAGS = 0x7E020000
WITHOUT_CALL = """
import ctypes, os, sys
ALLOW, EPERM, MASKED_EQ, NEWUSER = 0x7FFF0000, 0x50001, 7, 0x10000000
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
call = seccomp.seccomp_syscall_resolve_name(sys.argv[1].encode())
new_user = (ctypes.c_uint64 * 3)(MASKED_EQ << 32, NEWUSER, NEWUSER)
assert seccomp.seccomp_rule_add_array(rules, EPERM, call, sys.argv[1] == "clone", new_user) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""
ECHO = ("corral", "run", "--", "echo", "ran")


def allowing(*groups):
    return {**SECCOMP, "syscalls": [{"action": "SCMP_ACT_ALLOW", **group} for group in groups]}


def forbidding(calls):
    """As Docker and containerd do: with EPERM, and clone only where it makes a namespace."""
    mask = {"index": 0, "value": NAMESPACE_FLAGS, "valueTwo": 0, "op": "SCMP_CMP_MASKED_EQ"}
    rest = [name for name in FOR_SANDBOXES + FOR_COMMANDS if name not in calls]
    profile = allowing({"names": rest}, {"names": ["clone"], "args": [mask]})
    profile["syscalls"].append({"action": "SCMP_ACT_ERRNO", "names": ["clone3"], "errnoRet": 38})
    return {**profile, "defaultErrnoRet": 1}


def podmans_default():
    """Its rules for a container with no capability."""
    path = Path("/usr/share/containers/seccomp.json")
    if not path.exists():
        missing("golang-github-containers-common is not installed")
    rules = json.loads(path.read_text())["syscalls"]
    rules = [rule for rule in rules if "amd64" in rule["includes"].get("arches", ["amd64"])]
    rules = [rule for rule in rules if not rule["includes"].get("caps")]
    return {**SECCOMP, "syscalls": [{**rule, "args": rule["args"] or []} for rule in rules]}


def run_with(image, command, **linux):
    config = image.config(*command)
    config["linux"].update(linux)
    return image.run(config)


def test_the_profile_allows_just_what_the_sandboxs_own_filter_does():
    source = (SOURCE / "src/sandbox/linux/command/filters/syscalls.h").read_text()
    families = re.sub("//.*", "", source).split("kAllowedFamilies")[1].split("};")[0]
    names = set(re.findall(r"\w+", families)) | {"socket", "socketpair"}

    assert set(FOR_COMMANDS) == names - set(FOR_SANDBOXES)


@pytest.mark.slow
@pytest.mark.crun
def test_verify_passes_with_no_capability(image):
    result = run_with(image, ["corral", "verify"])
    print(result.stdout)

    assert result.returncode == 0 and " 0 breached" in result.stdout
    assert int(re.search(r"probes: (\d+) held", result.stdout)[1]) > 80


@pytest.mark.slow
@pytest.mark.crun
@pytest.mark.parametrize("profile", [lambda: forbidding(FOR_SANDBOXES), podmans_default])
def test_under_a_default_profile_it_refuses_and_names_ours(image, profile):
    result = run_with(image, ECHO, seccomp=profile())

    assert (result.returncode, result.stdout) == (125, "")
    named = re.search(r"seccomp=(\S+)", result.stderr)[1]
    assert json.loads((image.root / named.lstrip("/")).read_text()) == SECCOMP


@pytest.mark.slow
@pytest.mark.crun
def test_with_a_masked_proc_it_refuses_and_names_the_fix(image):
    result = run_with(image, ECHO, maskedPaths=["/proc/keys"], readonlyPaths=["/proc/sys"])

    assert result.returncode == 125 and "systempaths=unconfined" in result.stderr


@pytest.mark.parametrize("call", [call for call in FOR_SANDBOXES if call != "setns"])
def test_every_call_that_the_profile_adds_is_needed(user, call):
    """A launch uses the newer mount calls; doctor tries the old one too."""
    words = ["doctor"] if call == "mount" else ECHO[1:]
    result = user.run(PYTHON, "-c", WITHOUT_CALL, call, user.corral_path, *words)

    assert result.returncode == (1 if call == "mount" else 125)
    assert "seccomp=" in result.stdout + result.stderr


@pytest.mark.slow
def test_setns_is_needed_by_a_nested_sandbox(user):
    joining = "run --nested -- unshare -Un --keep-caps nsenter --net=/proc/self/ns/net true".split()

    assert user.corral(*joining).returncode == 0
    result = user.run(PYTHON, "-c", WITHOUT_CALL, "setns", user.corral_path, *joining)
    assert result.returncode == 1 and "nsenter" in result.stderr


@pytest.mark.slow
def test_the_apparmor_profile_compiles():
    profile = SOURCE / "packaging/container/apparmor"
    subprocess.run(["/usr/sbin/apparmor_parser", "--skip-kernel-load", "-K", profile], check=True)


@pytest.mark.slow
@pytest.mark.crun
def test_apparmor_must_permit_mounting_and_ours_stands_in_for_the_masks(image):
    if "runtime-default" not in loaded_apparmor_profiles():
        pytest.skip("only tests/guest/run --containers loads the profiles")
    results = {}
    for profile in ("corral-container", "runtime-default"):
        config = image.config("sh", "-c", "cat /proc/self/attr/current; corral run -- echo ran")
        config["process"]["apparmorProfile"] = profile
        results[profile] = image.run(config)
    assert results["corral-container"].stdout == "corral-container (enforce)\nran\n"
    assert results["runtime-default"].returncode == 125
    assert "apparmor=corral-container" in results["runtime-default"].stderr

    config = image.config("cat", "/proc/keys")
    assert "Permission denied" in image.run(config).stderr
    del config["process"]["apparmorProfile"]
    assert image.run(config).returncode == 0
