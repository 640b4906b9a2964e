"""--repo and --branch with real git: the clone, and what a push may change."""

import gzip
import os
import re
from pathlib import Path

import pytest
from support.damage import DAMAGES
from support.github import TOKEN, GitHub, check_out, configure, sign_in, token_of
from support.lab import PRIVATE, Site
from support.tools import require
from support.user import ask, wait_until

pytest_plugins = ["support.lab", "support.github"]

REPO = ["--repo", "acme/shop", "--branch", "fix"]
BRANCH = ["--branch", "fix"]
COMMIT = "echo $$ >> file; git add .; git commit -qm work; "
DIRECT = f"https://x:{TOKEN}@github.com/acme/shop.git"


def clones(user):
    return list(user.home.glob(".local/state/corral-clones/*/*"))


def test_a_clone_is_made_pushed_from_and_thrown_away(github, anyone):
    sign_in(anyone)
    github.commit("acme/shop", "trunk", {".envrc": "x", ".husky/pre-commit": "x", "README": "hi"})
    script = f"git status -s; git branch --show-current; cat; {COMMIT} git push -q; env >&2"
    result = anyone.confined_sh(script, flags=REPO, input="piped\n")
    assert (result.returncode, result.stdout) == (0, "fix\npiped\n")
    assert "Cloning into" in result.stderr and "may push fix to acme/shop" in result.stderr
    assert "refs/heads/fix" in github.refs() and clones(anyone) == []
    assert {token_of(request) for request in github.requests} == {TOKEN}
    assert TOKEN not in result.stderr and "error" not in result.stderr
    assert anyone.run("grep", "-rl", TOKEN, anyone.home).stdout == ""


@pytest.mark.slow
def test_an_existing_branch_is_checked_out_and_an_unnamed_one_is_made(github, user):
    github.commit("acme/shop", "fix", {"README": "on fix"})
    assert (
        user.confined_sh("git config branch.fix.remote; cat README", flags=REPO).stdout
        == "origin\non fix"
    )
    result = user.confined_sh("git branch --show-current; git push -q", flags=REPO[:2])
    assert re.fullmatch(r"corral/\w{8}\n", result.stdout)
    assert f"refs/heads/{result.stdout.strip()}" in github.refs()


def test_unpushed_work_stays_until_the_user_agrees(github, user):
    result = user.confined_sh(COMMIT + "echo new > untracked", flags=REPO)
    (clone,) = clones(user)
    assert f"1 unpushed commit and 1 changed file: {clone}" in result.stderr
    for flags in (["--yes"], ["--all", "--yes"]):
        assert "--unpushed" in user.corral("clean", *flags).stderr
    assert user.confined("ls", flags=[*REPO[:3], "other"]).stdout == "README\n"
    assert user.confined("cat", "untracked", flags=REPO).stdout == "new\n"
    assert clones(user) == [clone]
    user.corral("clean", "--yes", "--unpushed", check=True)
    assert clones(user) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [
        "echo more >> README; git stash -q",
        f"git switch -q --detach; {COMMIT} git tag kept; git switch -q fix",
        "git config status.showUntrackedFiles no || :; touch new",
        f"{COMMIT} git init -q --bare /tmp/b; git remote add b /tmp/b; git push -q b fix",
        "touch new; rm -rf .git/objects",
        "kill -9 $$",
    ],
)
def test_every_kind_of_work_keeps_the_clone(github, user, script):
    user.confined_sh(script, flags=REPO)
    assert len(clones(user)) == (0 if script.startswith("kill") else 1)


@pytest.mark.slow
def test_a_live_or_killed_run_keeps_its_clone(github, user):
    shell = user.start_confined("sh", flags=REPO)
    assert ask(shell, COMMIT) == 0
    user.corral("clean", "--all", "--yes", "--unpushed")
    shell.kill()
    shell.wait()
    (clone,) = clones(user)
    assert (clone / "file").exists()


@pytest.mark.slow
def test_a_review_or_a_held_file_keeps_the_clone(github, user):
    result = user.confined_sh("echo more >> README", flags=[*REPO, "--review"])
    assert "1 pending review" in result.stderr
    user.corral("clean", "--unpushed", check=True)
    assert "stays, with 1 held file:" in user.confined_sh("echo x > .envrc", flags=REPO).stderr


@pytest.mark.slow
def test_a_detached_run_clones_pushes_and_clears_up(github, user):
    user.confined_sh(COMMIT + "git push", flags=[*REPO, "--detach"], check=True)
    wait_until(lambda: "refs/heads/fix" in github.refs() and clones(user) == [])


@pytest.mark.slow
def test_clean_asks_on_a_terminal(github, user):
    user.confined_sh(COMMIT, flags=REPO)
    for answer, left in ((b"n\n", 1), (b"y\n", 0)):
        ours, theirs = os.openpty()
        clean = user.start(user.corral_path, "clean", stdin=theirs, stderr=theirs)
        os.close(theirs)
        said = b""
        while b"?" not in said:
            said += os.read(ours, 4096)
        os.write(ours, answer)
        assert b"with 1 unpushed commit?" in said and clean.wait(60) == 0
        assert len(clones(user)) == left
        os.close(ours)


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_clone_with_a_damaged_note_keeps_its_work(github, user, damage):
    user.confined_sh(COMMIT, flags=REPO, check=True)
    (clone,), (note,) = clones(user), user.home.glob(".local/state/corral/clones.v1/*")
    note.write_bytes(DAMAGES[damage](note.read_bytes()))
    user.confined("true", flags=REPO, check=True)
    user.corral("clean", "--all", "--yes", check=True)
    assert (clone / "file").exists()


def test_a_failed_clone_leaves_nothing(github, user):
    result = user.confined("true", flags=["--repo", "acme/none"])
    assert result.returncode == 125 and "cannot clone" in result.stderr and clones(user) == []


@pytest.mark.slow
def test_the_clones_own_policy_may_narrow_and_not_widen(github, user):
    github.commit("acme/shop", "fix", {"corral.yaml": "fs: ['deny:README']", "README": ""})
    assert "Permission denied" in user.confined("cat", "README", flags=REPO).stderr
    github.commit("acme/shop", "fix", {"corral.yaml": "github: {permissions: {secrets: write}}"})
    result = user.confined("true", flags=REPO)
    assert result.returncode == 125 and '"secrets: write"' in result.stderr
    user.corral("trust", cwd=clones(user)[0], check=True)
    user.confined("true", flags=REPO, check=True)


def test_a_push_changes_only_the_named_branch(github, user):
    check_out(user)
    github.commit("acme/shop", "old", {"README": ""})
    before = github.refs()
    refused = {
        "HEAD:trunk": "may change only --branch fix",
        "HEAD:refs/heads/fix2": "may change only --branch fix",
        "HEAD:refs/tags/fix": "may push no tag",
        "HEAD:refs/notes/fix": "may change only --branch fix",
        ":old": "may delete no branch",
        "HEAD:refs/heads/a HEAD:refs/heads/fix": "another ref is refused",
        "-o ci.skip HEAD:refs/heads/fix": "no push option",
    }
    pushes = "".join(f"git push origin {words} 2>&1 || echo ===;" for words in refused)
    outputs = user.confined_sh(COMMIT + pushes, flags=BRANCH).stdout.split("===")
    assert len(outputs) == len(refused) + 1 and github.refs() == before
    for output, reason in zip(outputs, refused.values()):
        assert "[remote rejected]" in output and reason in output
    assert "refs/heads/trunk: this run" in user.corral("log", "--denied").stdout
    user.confined_sh("git push origin HEAD:refs/heads/fix; git fetch", flags=BRANCH, check=True)
    assert github.refs().keys() - before.keys() == {"refs/heads/fix"}
    user.sh("".join(f"git push {DIRECT} {words};" for words in refused), check=True)


def test_a_glob_leaves_out_the_default_branch(github, user):
    check_out(user, "ssh://git@ssh.github.com:443/acme/shop")
    script = COMMIT + "git push origin HEAD:refs/heads/a/b; git push origin HEAD:trunk"
    result = user.confined_sh(script, flags=["--branch", "*"])
    assert "writable only by name: --branch trunk" in result.stderr
    assert github.refs()["refs/heads/a/b"] != github.refs()["refs/heads/trunk"]
    user.confined_sh(script, flags=["--branch", "a/*", "--branch", "trunk"], check=True)
    assert github.refs()["refs/heads/a/b"] == github.refs()["refs/heads/trunk"]


def test_a_large_push_is_chunked_and_still_read(github, user):
    check_out(user)
    user.write("large", os.urandom(3 << 20))
    script = COMMIT + "git push origin HEAD:trunk || git push origin HEAD:refs/heads/fix"
    result = user.confined_sh(script, flags=BRANCH, check=True)
    assert "[remote rejected] HEAD -> trunk" in result.stderr
    (push,) = (request for request in github.requests if len(request.body) > 1 << 20)
    assert push.headers["Transfer-Encoding"] == "chunked" and "refs/heads/fix" in github.refs()


def test_a_compressed_or_malformed_push_is_read_or_refused(github, user):
    check_out(user)
    commit = github.refs()["refs/heads/trunk"]
    pack = user.run("git", "pack-objects", "--stdout", input=b"", text=False).stdout

    def push(ref):
        line = f"{'0' * 40} {commit} {ref}\0report-status".encode()
        return b"%04x%s0000%s" % (len(line) + 4, line, pack)

    zipped, slowly = "-H 'Content-Encoding: gzip'", "-H 'Transfer-Encoding: chunked'"
    cases = [
        (gzip.compress(push("refs/heads/other")), zipped, "ng refs/heads/other corral:"),
        (gzip.compress(push("refs/heads/other")), f"{zipped} {slowly}", "ng refs/heads/other"),
        (push("refs/heads/other"), "-H 'Expect: 100-continue'", "ng refs/heads/other"),
        (gzip.compress(b"") + gzip.compress(push("refs/heads/other")), zipped, "ends within"),
        (gzip.compress(bytes(50 << 20).replace(b"\0", b"f")), zipped, "malformed"),
        (push("refs/heads/fix"), "-H 'Content-Encoding: br'", "only with gzip"),
        (push("refs/heads/fix/../other"), "", "malformed"),
        (gzip.compress(push("refs/heads/fix")), f"{zipped} {slowly}", "ok refs/heads/fix"),
    ]
    script = ""
    for index, (body, options, _) in enumerate(cases):
        user.write(f"body{index}", body)
        script += f"""curl -sS {options} --data-binary @body{index} \
            -H 'Content-Type: application/x-git-receive-pack-request' \
            https://github.com/acme/shop.git/git-receive-pack; echo ===;"""
    outputs = user.confined_sh(script, flags=BRANCH, check=True).stdout.split("===")
    assert [case[2] for case, output in zip(cases, outputs) if case[2] not in output] == []
    assert github.refs().keys() == {"refs/heads/trunk", "refs/heads/fix"}


@pytest.mark.parametrize("more", [[], ["--allow", "github.com"]])
def test_the_token_goes_to_no_other_repository(github, user, more):
    check_out(user)
    paths = """acme/vault.git acme/shop.wiki.git acme/shop2 acme/shop/../vault
        acme/shop.git/..%2fvault
        acme/shop.git/%2e%2e/vault acme/shop;/../vault acme%2fvault /acme/vault acme/shop.git.git
        acme/shop/info/lfs/objects/../../../../vault""".split()
    credentials = ["", '-u "x:$GH_TOKEN"', '-H "Authorization: token $GH_TOKEN"']
    credentials.append('-H "Private-Token: $GH_TOKEN"')
    urls = " ".join(f"'https://github.com/{p}/info/refs?service=git-upload-pack'" for p in paths)
    script = "".join(f"curl -sS --path-as-is {options} {urls};" for options in credentials)
    github.requests.clear()
    user.confined_sh(script, flags=BRANCH + more)
    reached = [request for request in github.requests if request.path != "/rate_limit"]
    assert bool(reached) == bool(more)
    assert not any(token_of(each) == TOKEN or TOKEN in str(each.headers) for each in reached)
    user.confined_sh("git ls-remote https://github.com/ACME/Shop", flags=BRANCH, check=True)


def test_a_redirect_does_not_carry_the_token(lab, user):
    class Moved(Site):
        def respond(self):
            self.reply("", 301, Location=self.path.replace("shop", "vault"))

    site = lab.serve("git.test", handler=Moved)
    configure(user, tokens={"git.test/*": {"env": "KEY"}})
    flags = ["--repo", "git.test/acme/shop", "--allow", "git.test"]
    user.confined("true", flags=flags, env={"KEY": "0123456789abcdef"})
    sent = {(each.path.split("/")[2], token_of(each)) for each in site.requests}
    assert sent == {("shop.git", "0123456789abcdef"), ("vault.git", "")}


@pytest.mark.slow
def test_another_host_gets_only_its_own_token(lab, user):
    sign_in(user)
    server = GitHub(lab, "git.corp.test", address=PRIVATE, port=8443, tls=True)
    flags = ["--repo", "https://git.corp.test:8443/acme/shop.git", *BRANCH]
    assert user.confined("true", flags=flags).returncode == 125
    assert server.requests and TOKEN not in map(token_of, server.requests)
    configure(user, tokens={"git.corp.test:8443/acme/*": {"env": "GH_TOKEN"}})
    user.confined("git", "push", flags=flags, check=True)
    assert "refs/heads/fix" in server.refs()


def test_a_sandbox_cannot_choose_the_next_runs_repository(github, user):
    check_out(user)
    user.confined("true", check=True)
    user.sh("git remote set-url origin git@github.com:acme/vault", check=True)
    result = user.confined("git", "ls-remote", flags=BRANCH)
    assert result.returncode == 125 and "was acme/shop" in result.stderr
    user.corral("trust", check=True)
    user.confined("git", "ls-remote", flags=BRANCH, check=True)


def test_git_lfs_uploads_and_downloads(github, user):
    require("git-lfs")
    script = "echo '*.bin filter=lfs -text' > .gitattributes; seq 9999 > a.bin;" + COMMIT
    user.confined_sh(script + "git push", flags=REPO, check=True)
    assert [len(content) for content in github.large_files.values()] == [48888]
    assert user.confined("tail", "-1", "a.bin", flags=REPO).stdout == "9999\n"
    assert clones(user) == []


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--repo", "acme/$(touch x)"], "not the name of a repository"),
        (["--repo", "ext::sh -c x"], "not the name of a repository"),
        (["--repo", f"https://x:{TOKEN}@github.com/acme/shop"], "holds a password"),
        ([*REPO, "--branch=-f"], "not the name of a branch"),
        ([*REPO, "--offline"], "--offline allows no network"),
        ([*REPO, "--secret", "HOME@api.github.com"], "could not limit it"),
        (BRANCH, "needs a checkout"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_made(user, flags, message):
    result = user.confined("true", flags=flags)
    assert result.returncode == 125 and message in result.stderr and TOKEN not in result.stderr
    assert clones(user) == [] and list(Path(user.project).iterdir()) == []
