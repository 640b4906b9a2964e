"""`corral export seatbelt`, judged by an evaluator of its own and by the Linux sandbox."""

import json
import os
import random
import re
from pathlib import Path

import pytest
from support.sbpl import Profile
from support.user import PYTHON

GOLDEN = Path(__file__).with_name("golden")
RUN = "/private/tmp/corral-run.abcdef"


def export(user, *flags, **parameters):
    return Profile(user.corral("export", "seatbelt", *flags, check=True).stdout, **parameters)


def reaches(profile, port, host="localhost"):
    return profile.allows("network-outbound", remote=(host, port))


@pytest.mark.parametrize("name", ["default", "everything"])
def test_golden_profiles(user, name):
    """CORRAL_UPDATE_GOLDEN=1 rewrites them. The base and the guarded names are left out."""
    for path in (".git/HEAD", ".git/config", ".git/hooks/x", "keys/a.pem", "../data/x", "docs/x"):
        user.write(path)
    user.mkdir(".git/objects"), user.mkdir(".git/refs")
    policy = user.write(user.folder / "policy.yaml", (GOLDEN / f"{name}.yaml").read_text())

    text = user.corral("export", "seatbelt", "--policy", policy, check=True).stdout

    base = (GOLDEN.parents[2] / "profiles/seatbelt/base.sbpl").read_text()
    assert base in text
    text = re.sub(r'"\n    "', "", text.replace(base, "; (the base)\n"))  # long strings, joined
    text = re.sub(r'\(string-append\n    (".*")\)\)', r"\1)", text)
    for real, shown in ((user.folder, "/USER"), (user.folder.parent, "/SCRATCH")):
        text = text.replace(f"/private{real}", shown)
    text = re.sub(r"project-[0-9a-f]{32}", "project-HASH", text)
    text = re.sub(
        r"(;; Guarded and read-only.*\n.*\n)(  \(regex .*\n)+", r"\1  ; (the list)\n", text
    )
    if os.environ.get("CORRAL_UPDATE_GOLDEN"):
        (GOLDEN / f"{name}.sbpl").write_text(text)
    assert text == (GOLDEN / f"{name}.sbpl").read_text()


def test_the_base_is_a_whitelist(user):
    profile = export(user, TTY="/dev/ttys004")

    for name in ("hw.ncpu", "kern.osrelease", "machdep.cpu.brand_string"):
        assert profile.allows("sysctl-read", sysctl_name=name)
    for name in ("kern.procargs2", "kern.proc.all"):
        assert not profile.allows("sysctl-read", sysctl_name=name)
    assert profile.allows("mach-lookup", global_name="com.apple.system.opendirectoryd.libinfo")
    closed = "SecurityServer pasteboard.1 coreservices.launchservicesd dnssd.service trustd.agent"
    for name in closed.split() + ["FSEvents"]:
        assert not profile.allows("mach-lookup", global_name=f"com.apple.{name}")
    for operation in ("signal", "process-info-pidinfo"):
        assert profile.allows(operation, target="same-sandbox")
        assert not profile.allows(operation, target="others")
    assert profile.allows("iokit-open", iokit_user_client_class="RootDomainUserClient")
    assert not profile.allows("iokit-open", iokit_user_client_class="IOHIDLibUserClient")
    assert profile.access("/dev/ttys004") == "rw" and profile.access("/dev/ttys005") == ""
    assert not profile.allows("file-ioctl", "/dev/ttys004", ioctl_command=0x80017472)
    assert profile.access("/etc/hosts") == "r"
    assert profile.access("/dev") == "r"  # for ttyname
    # Only where this is denied does confstr, and so mktemp, fall back to TMPDIR.
    assert not profile.allows("file-read-metadata", "/var/folders/ab/cdef")
    assert profile.access("/System/Volumes/Data/Users/other/x") == ""


def test_services_are_opened_by_name_or_by_need(user):
    def opens(service, *flags):
        return export(user, *flags).allows("mach-lookup", global_name=f"com.apple.{service}")

    assert opens("FSEvents", "--macos-service", "file_watching")
    assert opens("FSEvents", "--agent", "claude") and not opens("trustd.agent", "--agent", "claude")
    assert opens("trustd.agent", "--allow", "preset:pypi")
    assert not opens("trustd.agent", "--allow", "preset:pypi", "--offline")
    shown = user.corral("export", "seatbelt", "--quiet", "--allow", "preset:pypi").stderr
    assert "data can leave" in shown


def test_codex_reads_its_own_preferences_and_no_others(user):
    def answers(profile):
        return [
            profile.allows("mach-lookup", global_name="com.apple.cfprefsd.agent"),
            profile.allows("ipc-posix-shm-read-data", ipc_posix_name="apple.cfprefs.501v1"),
            profile.allows("user-preference-read", preference_domain="com.openai.codex"),
            profile.allows("user-preference-read", preference_domain="com.apple.Terminal"),
            profile.allows("user-preference-write", preference_domain="com.openai.codex"),
        ]

    assert answers(export(user, "--agent", "codex")) == [True, True, True, False, False]
    assert not any(answers(export(user, "--agent", "claude")))


def test_the_folders_above_the_project_are_listed_only_on_request(user):
    opened = export(user, "--macos-service", "parent_folders")

    assert export(user).access(user.home) == ""
    assert [opened.access(path) for path in (user.home, user.home.parent)] == ["r", "r"]
    assert opened.access(user.home / "notes") == ""


def test_ollama_needs_its_whole_port(user):
    refused = user.corral("export", "seatbelt", "--agent", "ollama")
    assert refused.returncode == 125 and "allow the whole port" in refused.stderr
    assert reaches(export(user, "--agent", "ollama", "--allow", "localhost:11434"), 11434)


def test_the_network_is_the_gateways_port_and_the_named_ones(user):
    plain = export(user, PROXY_PORT=50000)
    assert reaches(plain, 50000) and not reaches(plain, 50001)
    assert not reaches(plain, 50000, "example.com")
    assert not plain.allows("network-bind", local=("localhost", 3000))
    assert not reaches(export(user, "--offline", PROXY_PORT=50000), 50000)

    some = export(user, "--local-port", "3000", "--publish", "4000", "--allow", "localhost:5432")
    assert [reaches(some, port) for port in (3000, 4000, 5432, 22)] == [True, False, True, False]
    binds = [some.allows("network-bind", local=("localhost", port)) for port in (3000, 4000, 5432)]
    assert binds == [True, True, False]

    policy = user.write("../p.yaml", "local_ports: all\nnetwork_deny: [localhost:6379]\n")
    every = export(user, "--policy", policy)
    assert (
        reaches(every, 22) and not reaches(every, 6379) and not reaches(every, 443, "example.com")
    )
    assert not every.allows("network-outbound", socket="/var/run/mDNSResponder")
    assert not reaches(export(user, "--policy", policy, "--offline"), 22)


def test_local_ports_need_trust_and_always_show(user):
    user.write("corral.yaml", "local_ports: [3000]\n")
    assert "opens the loopback at port 3000" in user.corral("export", "seatbelt").stderr
    user.corral("trust", "--yes", check=True)

    assert "local_ports is weaker" in user.corral("export", "seatbelt", "--quiet").stderr
    assert "loopback of its own" in user.corral("explain").stdout
    assert user.confined("true").returncode == 0


def test_own_files_private_folders_and_sockets(user):
    state = user.home / ".local/state/corral"
    user.confined("true", check=True)
    (home,) = state.glob("projects/*/home")
    profile = export(user, "--rw", "/tmp", "--rw", user.folder.parent, "--rw", user.home, RUN=RUN)

    assert profile.access(user.home / "notes") == "rw"
    assert profile.access(user.home / ".ZSHRC") == "r"
    assert profile.access(user.corral_path) == "r"
    assert profile.access(user.home / ".config/corral/config.yaml") == "r"
    assert profile.access(state / "trust") == ""
    assert [profile.access(f"{RUN}/{name}") for name in ("w/x", "r/x", "decoy")] == ["rw", "r", ""]
    assert profile.access("/tmp/corral-run.others/w/x") == ""
    assert profile.access("/tmp/x") == "rw"
    assert not profile.allows("network-outbound", socket="/tmp/ssh-x/agent.1")
    assert profile.allows("network-outbound", socket=f"{RUN}/w/tmp/own")
    assert export(user).access(home / ".cache/x") == "rw"


def test_nothing_can_be_moved_or_linked_out_from_under_a_rule(user):
    user.write("a/b/key.pem"), user.write("free/x"), user.write("../tools/x")
    profile = export(user, "--deny", "**/*.pem", "--ro", "../tools")

    for pinned in ("a/b/key.pem", "a/b", "a", ".", ".vscode"):
        assert not profile.allows("file-write-unlink", user.project / pinned), pinned
    assert profile.allows("file-write-unlink", user.project / "free")
    assert profile.allows("file-write-unlink", user.project / "a/b/other")
    assert profile.allows("file-write-create", user.project / ".vscode", vnode_type="directory")
    assert not profile.allows("file-write-create", user.project / ".vscode", vnode_type="symlink")
    assert not profile.allows("file-clone", user.project / "a/b/key.pem")
    assert not profile.allows("file-link", user.home / "tools/x")
    assert profile.allows("file-link", user.project / "free/x")


@pytest.mark.parametrize("denied", ["a/b/key.pem", "a/**/*.pem"])
def test_a_denied_file_cannot_be_cloned_with_its_folder(user, denied):
    user.write("a/b/key.pem"), user.write("free/x")
    profile = export(user, "--deny", denied)

    for folder in ("a/b", "a", ".", "free"):
        allowed = profile.allows("file-clone", user.project / folder, vnode_type="directory")
        assert allowed == (folder == "free"), folder
    assert profile.allows("file-clone", user.project / "a/b/other", vnode_type="regular-file")


def test_no_access_list_can_be_set(user):
    profile = export(user, RUN=RUN)

    for path in (user.project / "file", f"{RUN}/w/tmp/file"):
        assert profile.allows("file-write-mode", path)
        assert not profile.allows("file-write-acl", path)


def test_pipes_are_closed_in_what_is_read_only(user):
    data = user.mkdir(user.folder / "data/out").parent
    os.mkfifo(data / "named")
    profile = export(user, "--ro", data, "--ro", data / "named", "--rw", data / "out")
    reads = {
        name: profile.allows("file-read-data", data / name, vnode_type="fifo")
        for name in ("pipe", "named", "out/pipe")
    }
    assert reads == {"pipe": False, "named": True, "out/pipe": True}
    assert profile.access(data / "file") == "r"


def test_future_files_are_covered_in_any_letter_case(user):
    profile = export(user, "--deny", "Secrets/key", "--deny", "**/*.p[e]m", "--rw", ".mcp.json")

    for name in ("secrets/KEY", "\u017fecret\u017f/\u212aey", "new/deep/X.PEM", "x.pem/inside"):
        assert profile.access(user.project / name) == "", name
    for name in (
        ".envrc",
        ".ENVRC",
        ".vscode/Tasks.json",
        ".vscode/ta\u017fks.json",
        "corral.yaml",
    ):
        assert profile.access(user.project / name) == "r", name
    for name in ("secrets/keys", "x.pemm", "xpem", ".envrc.example", ".mcp.json"):
        assert profile.access(user.project / name) == "rw", name


def test_a_set_leaves_a_letter_out_only_in_both_cases(user):
    """On a Mac f.txt is F.txt, which [!f] matches."""
    profile = export(user, "--deny", "[!f].txt", "--deny", "[!fF].md")

    names = ("f.txt", "F.txt", "g.md", "f.md", "F.md")
    assert [profile.access(user.project / name) for name in names] == ["", "", "", "rw", "rw"]


@pytest.mark.parametrize(
    "name",
    ['x")) (allow default) (deny (literal "', "back\\", "a\n(allow default);\x1b", "\udcff.+(|)$"]
    + ["/".join(["\u00e9\x01" * 60] * 5)],
    ids=["quotes", "backslash", "control", "bytes", "long"],
)
def test_a_path_never_adds_a_rule(user, name):
    def export_in(folder):
        user.write(folder / "hidden/x")
        flags = ["--deny", "hidden", "--deny", "**/*.key"]
        text = user.corral("export", "seatbelt", *flags, cwd=folder, check=True).stdout
        assert text.replace("\n", "").isprintable()
        return Profile(text)

    folder = user.home / name
    plain, hostile = export_in(user.home / "plain"), export_in(folder)

    assert [rule[:2] for rule in hostile.rules] == [rule[:2] for rule in plain.rules]
    answers = [hostile.access(folder / path) for path in ("x", "hidden/x", "a/b.key")]
    assert answers == ["rw", "", ""] and hostile.access(folder.parent / "x") == ""


def test_an_empty_list_makes_no_rule(user):
    policy = user.write("../p.yaml", "base: none\nisolation: strict\n")
    for rule in export(user, "--policy", policy).rules:
        wide = [
            name for name in rule.operations if name.startswith(("file-r", "file-w", "network"))
        ]
        assert rule.filters or not wide, rule


@pytest.mark.parametrize(
    "flags", [["--cpus", "1"], ["--disk", "1GB"], ["--nested"], ["--sudo"], ["--runtime", "gvisor"]]
)
def test_what_macos_cannot_enforce_is_refused(user, flags):
    result = user.corral("export", "seatbelt", *flags)
    assert (result.returncode, result.stdout) == (125, "")
    assert "cannot be enforced on macOS" in result.stderr


FOLDERS = ["project", "project/a", "project/a/b", "project/a b", "other", "other/a", "other/a/(c)"]
NAMES = ["f.txt", "k.pem", ".env"]
LATER = [f"{folder}/{name}" for folder in FOLDERS for name in ("new.pem", "n/e.pem", "new")]
GRANTED_GLOBS = ["**/*.txt", "a*/b", "*/f.tx?"]
DENIED_GLOBS = ["**/*.pem", "*.pem", "**/.env*", "a/*/[kn]*", "**/b", "**/[!fnFN].*", "?/**/new"]
TRY_EACH = """
import json, os, sys
def can(path, mode):
    try:
        return os.fstat(os.open(path, mode)).st_size > 0  # the private home's files are empty
    except OSError:
        return False
print(json.dumps(["r" * can(p, os.O_RDONLY) + "w" * can(p, os.O_WRONLY) for p in sys.argv[1:]]))
"""


def random_rule(chance, files):
    access = chance.choice(["rw", "ro", "deny", "deny-write"])
    denies = access.startswith("deny")
    if chance.random() < 0.35:
        glob = chance.choice(DENIED_GLOBS if denies else GRANTED_GLOBS)
        return f"{access}:~/{chance.choice(['project', 'other'])}/{glob}"
    return f"{access}:~/{chance.choice(FOLDERS[1:] * 3 + files + (LATER if denies else []))}"


def compare_with_linux(user, seeds):
    files = [f"{folder}/{name}" for folder in FOLDERS for name in NAMES]
    later = [user.home / path for path in LATER + ["project/.envrc"]]
    paths = [user.write(user.home / path, "x") for path in files] + later
    seen = set()
    for seed in seeds:
        chance = random.Random(seed)
        rules = [random_rule(chance, files) for _ in range(chance.randint(1, 9))]
        flags = ["--policy", user.write(user.folder / "policy.yaml", json.dumps({"fs": rules}))]

        profile = export(user, *flags)
        for path in later:
            user.write(path, "x")
        answers = user.confined(PYTHON, "-IS", "-c", TRY_EACH, *paths, flags=flags, check=True)
        for path in later:
            path.unlink()
            if path.parent.name == "n":
                path.parent.rmdir()

        on_linux = dict(zip(paths, json.loads(answers.stdout)))
        # Linux gives the command a private copy of a guarded file, and Seatbelt cannot.
        on_linux[later[-1]] = on_linux[later[-1]].rstrip("w")
        assert {path: profile.access(path) for path in paths} == on_linux, (seed, rules)
        seen.update(on_linux.values())
    assert seen == {"", "r", "rw"}


def test_random_policies_mean_the_same_as_on_linux(user):
    """Some files are made after the export, and get what the next launch on Linux gives them."""
    compare_with_linux(user, range(12))


@pytest.mark.slow
def test_many_random_policies_mean_the_same_as_on_linux(user):
    compare_with_linux(user, range(12, 300))
