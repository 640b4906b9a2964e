"""`corral doctor` and failed launches, on hosts made unfit in namespaces of the test's own."""

import json
import re
import shutil
import subprocess

import pytest
from support.user import PYTHON, listing

# Like Docker's default profile: no unshare, no clone with CLONE_NEWUSER, and no clone3.
CONTAINER_FILTER = """
import ctypes, errno, os, sys
from ctypes import c_uint32, c_uint64, c_void_p
class Comparison(ctypes.Structure):
    _fields_ = [("argument", c_uint32), ("operator", c_uint32), ("a", c_uint64), ("b", c_uint64)]
ALLOW, FAIL, MASKED_EQUAL, NEWUSER = 0x7FFF0000, 0x50000, 7, 0x10000000
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = c_void_p
rules = c_void_p(seccomp.seccomp_init(ALLOW))
def refuse(name, error, *tests):
    call = seccomp.seccomp_syscall_resolve_name(name)
    array = (Comparison * len(tests))(*tests)
    assert seccomp.seccomp_rule_add_array(rules, FAIL | error, call, len(tests), array) == 0
refuse(b"unshare", errno.EPERM)
refuse(b"clone3", errno.ENOSYS)
refuse(b"clone", errno.EPERM, Comparison(0, MASKED_EQUAL, NEWUSER, NEWUSER))
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def after(setup, then=""):
    """Runs `setup` with capabilities in new namespaces, and the command without them."""
    drop = "setpriv --inh-caps=-all --ambient-caps=-all"
    return ["unshare", "-cm", "--keep-caps", "sh", "-ec", f'{setup}; exec {then} {drop} "$@"', "-"]


UNFIT_HOSTS = {
    "no user namespaces": (
        after("echo 0 >/proc/sys/user/max_user_namespaces"),
        "namespaces-disabled",
        "sysctl -w user.max_user_namespaces=",
    ),
    "no network namespaces": (
        after("echo 0 >/proc/sys/user/max_net_namespaces"),
        "namespaces-disabled",
        "sysctl -w user.max_net_namespaces=",
    ),
    "none left": (
        after("echo 1 >/proc/sys/user/max_user_namespaces", then="unshare -c --keep-caps"),
        "namespaces-exhausted",
        "lsns",
    ),
    "seccomp": ([PYTHON, "-c", CONTAINER_FILTER], "seccomp", "seccomp"),
    "masked /proc": (
        after("mount --bind /dev/null /proc/version"),
        "masked-proc",
        "umount /proc/version",
    ),
    "chroot": (
        after(
            "mkdir -p ../jail; for top in /bin /dev /etc /lib* /proc /tmp /usr /var; do "
            "mkdir -p ../jail$top; mount --rbind $top ../jail$top; done",
            then='unshare --root=../jail --wd="$PWD"',
        ),
        "chroot",
        "outside it",
    ),
}


def checks_of(result):
    return {check["check"]: check for check in json.loads(result.stdout)["checks"]}


@pytest.mark.core
def test_a_fit_host_is_ready_and_nothing_is_left(anyone):
    temporary = anyone.mkdir(anyone.folder / "temporary")
    before = listing(anyone.folder)
    result = anyone.corral("doctor", "--json", env={"TMPDIR": str(temporary)})
    assert result.returncode == 0, result.stdout
    assert json.loads(result.stdout)["ready"] is True
    checks = checks_of(result)
    assert [checks[name]["status"] for name in ("namespaces", "gateway", "launch")] == ["ok"] * 3
    assert listing(anyone.folder) == before
    assert re.search(r"^ok +launch", anyone.corral("doctor").stdout, re.MULTILINE)


def test_the_stand_in_itself_does_not_stop_a_launch(user):
    user.run(*after("true"), user.corral_path, "run", "--", "touch", "started", check=True)
    assert (user.project / "started").exists()


@pytest.mark.parametrize("host", UNFIT_HOSTS)
def test_doctor_and_a_launch_name_the_same_cause_and_fix(user, host):
    wrapper, cause, advice = UNFIT_HOSTS[host]
    doctor = user.run(*wrapper, user.corral_path, "doctor", "--json")
    assert doctor.returncode == 1
    finding = checks_of(doctor)["namespaces"]
    assert (finding["status"], finding["cause"]) == ("problem", cause)
    assert checks_of(doctor)["launch"]["status"] == "problem"

    launch = user.run(*wrapper, user.corral_path, "run", "--", "touch", "started")
    assert launch.returncode == 125
    assert not (user.project / "started").exists()
    for text in (advice, finding["detail"], *(fix["action"] for fix in finding["fixes"])):
        assert text in launch.stderr


def test_a_missing_gateway_is_a_problem(user):
    alone = shutil.copy(user.corral_path, user.mkdir(user.folder / "bin"))
    result = user.run(alone, "doctor", "--json")
    assert result.returncode == 1
    assert checks_of(result)["gateway"]["cause"] == "no-gateway"


def test_the_apparmor_profile_names_this_install(user):
    profile = user.corral("doctor", "--apparmor-profile", check=True).stdout
    assert f'profile corral "{user.corral_path}" flags=(unconfined)' in profile


def test_apparmor_accepts_the_profile(user):
    parser = shutil.which("apparmor_parser", path="/usr/sbin:/sbin")
    if not parser or " version 3." in subprocess.check_output([parser, "--version"], text=True):
        pytest.skip("the rule for user namespaces needs apparmor_parser 4")
    profile = user.corral("doctor", "--apparmor-profile", check=True).stdout
    user.run(parser, "--skip-kernel-load", "--skip-cache", input=profile, check=True)
