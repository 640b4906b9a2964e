"""Faults of other sandboxes that no other file has a test for. See tests/evidence.md."""

import os
import re

import pytest
from support import namespace
from support.lab import PRIVATE, PUBLIC
from support.tools import require
from support.wire import allow

pytest_plugins = ["support.lab"]

SELF_ATTACH = """
import com.sun.tools.attach.VirtualMachine;
public class Attach {
  public static void main(String[] words) throws Exception {
    var self = VirtualMachine.attach(Long.toString(ProcessHandle.current().pid()));
    System.out.println(self.getSystemProperties().getProperty("answer"));
  }
}
"""


def test_a_launch_needs_no_other_program(user):
    require("strace")
    trace = user.folder / "trace"
    tracing = ["strace", "-fqqo", trace, "--trace=execve,execveat", "--signal=none"]
    user.run(*tracing, user.corral_path, "run", "--", "/usr/bin/true", check=True)
    programs = re.findall(r'execve\w*\((?:\w+, )?"(.*?)"', trace.read_text())
    own_init = ""  # executed by its descriptor
    assert programs == [str(user.corral_path), own_init, "/usr/bin/true"]


def test_a_granted_file_keeps_its_owner_and_attributes(anyone):
    """A stand-in for an SELinux label, which is an extended attribute too."""
    file = anyone.write(anyone.home / ".app/settings", "old\n")
    try:
        os.setxattr(file, "user.label", b"mine")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    anyone.confined_sh("echo new >>~/.app/settings", flags=["--rw", file.parent], check=True)
    assert (file.read_text(), file.stat().st_uid) == ("old\nnew\n", anyone.uid)
    assert os.getxattr(file, "user.label") == b"mine"


def test_lookups_follow_a_resolv_conf_that_is_a_link(lab, user):
    """As under systemd-resolved, which replaces the file that the link leads to."""
    lab.serve(port=80)
    lab.serve_dns(PUBLIC)
    settings = user.write(user.folder / "run/resolv.conf", f"nameserver {PRIVATE}\n")
    namespace.mount_link(user.link(user.folder / "link", settings), "/etc/resolv.conf")
    try:
        loop = "curl -s a.test; read go; until curl -fs a.test; do sleep 0.2; done"
        corral = user.start_confined("sh", "-c", loop, flags=allow("a.test"))
        assert "cannot resolve" in corral.stdout.readline()
        user.write(user.folder / "run/new", f"nameserver {PUBLIC}\n").rename(settings)
        assert corral.communicate("\n", 60)[0] == "hello from a.test\n"
    finally:
        namespace.unmount("/etc/resolv.conf", namespace.UMOUNT_NOFOLLOW)


@pytest.mark.slow
@pytest.mark.parametrize("dropped", ["", "socket-right"])
def test_a_jvm_attaches_to_itself_as_mockito_does(user, dropped):
    require("javac")
    user.drop(dropped)
    options = ["-Djdk.attach.allowAttachSelf", "-Danswer=42"]
    result = user.confined("java", *options, user.write("Attach.java", SELF_ATTACH), timeout=300)
    assert result.stdout == "42\n"
