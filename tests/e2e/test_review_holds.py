"""What a staged change may not slip past the reviewer by."""

import pytest
from support.reviews import changes, git, held, make_repository, snapshot, stage
from support.user import ask


def test_what_git_would_run_is_held_though_it_did_not_exist_at_the_launch(user):
    make_repository(user)
    user.sh(
        """git config core.hooksPath tools/hooks; git config include.path ../local.cfg
        git init -q sub; git -C sub config core.hooksPath .
        ln -s ../../check.sh sub/.git/hooks/pre-push; ln -s env.sh src/.envrc""",
        check=True,
    )
    risky = ["tools/hooks/pre-commit", "local.cfg", "sub/pre-commit", "sub/check.sh", "src/env.sh"]
    stage(user, f"mkdir -p tools/hooks; touch sub/fine {' '.join(risky)}")
    assert held(user) == dict.fromkeys(risky, "guarded")
    user.corral("apply", check=True)
    assert [path for path in [*risky, "sub/fine"] if (user.project / path).exists()] == ["sub/fine"]


def test_what_a_nested_link_or_repository_leads_to_is_held_in_any_folder(user):
    user.link("sub/deep/.envrc", "../../scripts/env.sh")
    user.sh("git init -q lib; git -C lib config core.hooksPath ../tools", check=True)
    stage(user, "mkdir scripts tools; touch scripts/env.sh scripts/fine tools/pre-commit")
    assert held(user) == dict.fromkeys(["scripts/env.sh", "tools/pre-commit"], "guarded")


@pytest.mark.parametrize(
    "script",
    [
        ": > .gitignore",
        pytest.param("ln -sf 'build/\n' .gitignore", marks=pytest.mark.slow),
    ],
)
def test_a_run_cannot_take_a_file_out_of_the_ignored(user, script):
    make_repository(user)
    stage(user, script + "; mkdir build; echo x > build/tool")
    for _ in range(2):
        assert "not applied: build" in user.corral("apply", check=True).stderr
    assert not (user.project / "build").exists()
    user.corral("apply", "build", check=True)
    assert (user.project / "build/tool").exists()


def test_naming_a_git_folder_brings_no_config_and_no_link(user):
    make_repository(user)
    stage(
        user,
        """mkdir -p .git/modules/refs/hooks; cd .git/modules; ln -s /etc out
        echo '[core]' > refs/config; echo run > refs/hooks/post-checkout; echo x > refs/data
        cd ../..; ln -s src .yarn""",
    )
    user.corral("apply", ".git/modules", check=True)
    assert set(snapshot(user.project / ".git/modules")) == {"refs", "refs/data"}
    assert held(user)[".yarn"] == "install-script"


def test_a_new_ref_does_not_hide_one_of_the_users(user):
    make_repository(user)
    git(user, "update-ref refs/remotes/origin/main HEAD")
    stage(
        user,
        """new=$(git commit-tree -p HEAD -m theirs HEAD^{tree})
        git branch origin/main $new; git branch Main $new; git tag main $new""",
    )
    assert [bool(ref["side"]) for ref in changes(user)["refs"]] == [True] * 3
    user.corral("apply", check=True)
    assert git(user, "log --format=%s main origin/main") == "start"


@pytest.mark.slow
def test_a_merge_on_a_new_branch_does_not_bring_back_a_held_file(user):
    make_repository(user)
    user.sh(
        "touch .envrc; git add .; git commit -qm in; git rm -q .envrc; git commit -qm out",
        check=True,
    )
    stage(user, "git switch -qc fix $(git commit-tree -p @ -p @~ -m merge @~^{tree})")
    user.corral("apply", check=True)
    assert git(user, "ls-files .envrc; git branch --show-current") == "main"


def test_a_copy_of_a_masked_file_is_held_and_the_real_one_stays(user):
    secret = user.write("web/.env", "DB_PASSWORD=hunter2-hunter2\n")
    user.write("web/index.js", "")
    stage(user, "mv web site || true", "--agent", "claude")
    assert held(user) == {"site/.env": "masked"}
    user.corral("apply", check=True)
    assert (user.project / "site/index.js").exists() and not (user.project / "site/.env").exists()
    assert "hunter2" in secret.read_text()


def test_a_committed_submodule_or_large_file_is_pointed_out(user):
    make_repository(user)
    stage(
        user,
        """head -c 9000000 /dev/zero > big; git add big; rm big
        git update-index --add --cacheinfo 160000,$(git rev-parse @),module; git commit -qm x""",
    )
    assert changes(user)["refs"][0]["unseen"] == ["big", "module"]


def test_a_patch_has_no_control_character_from_a_link_or_a_long_path(user):
    deep = "/".join(["d" * 200] * 11)
    stage(
        user,
        f"""ln -s "$(printf 'a\\033[2J')" link; mkdir -p {deep}; printf '\\033[2J\\n' > {deep}/file
        echo readable > plain; printf 'a\\363\\240\\201\\201\\n' > tagged""",
    )
    patch = user.corral("diff", check=True).stdout
    assert "\x1b" not in patch and "\U000e0041" not in patch and "+readable" in patch
    twin = user.mkdir(user.home / "twin")
    user.sh("git apply", cwd=twin, input=patch, check=True)
    user.corral("apply", check=True)
    assert snapshot(twin) == snapshot(user.project)


@pytest.mark.parametrize("file", ["HEAD", "packed-refs"])
def test_a_branch_whose_name_no_file_can_have_is_left_out(user, file):
    make_repository(user)
    branch = "refs/heads/" + "x" * 300
    line = f"ref: {branch}" if file == "HEAD" else f"{git(user, 'rev-parse HEAD')} {branch}"
    stage(user, f"echo more >>a.txt; echo '{line}' >.git/{file}")

    user.corral("apply", check=True)

    assert git(user, "status --short --branch") == "## main\n M a.txt"


def test_a_named_virtual_environment_comes_with_its_interpreter(user):
    make_repository(user)
    user.sh("echo .venv >>.git/info/exclude", check=True)
    stage(user, "python3 -m venv --without-pip .venv; ln -s /etc/passwd .venv/other")
    assert "must be named" in user.corral("apply", "--held").stderr
    assert "nothing was applied" in user.corral("apply", check=True).stderr
    user.corral("apply", ".venv", check=True)
    user.sh(".venv/bin/python -V && ! test -L .venv/other", check=True)


def test_an_unfinished_merge_is_not_taken_for_a_file_that_was_untracked(user):
    make_repository(user)
    edit = "echo {0} >both; git add both; git commit -qm {0}"
    user.sh(f"git switch -qc a; {edit.format('a')}; git switch -qc b @~; {edit.format('b')}")
    said = stage(user, "! git merge a").stderr + user.corral("apply").stderr
    assert "unfinished merge" in said and "--cached" not in said


DATABASE = """import os, sqlite3, sys
base = sqlite3.connect("dev.db", isolation_level=None)
base.execute("pragma journal_mode=wal")
base.execute(f"create table {sys.argv[1]}(x)")
print(*(name for name, in base.execute("select name from sqlite_master")), flush=True)
"""


def test_a_database_is_applied_whole_and_not_under_a_program_that_has_it_open(user):
    user.run("python3", "-c", DATABASE, "first", check=True)
    user.write("closed.py", DATABASE)
    user.write("killed.py", DATABASE + "os._exit(0)")
    stage(user, "python3 closed.py closed; python3 killed.py staged")
    server = user.start("sh", "-c", "exec sh 3<>dev.db")
    assert ask(server, "true") == 0
    refused = user.corral("apply", "dev.db")
    assert refused.returncode == 1 and "has it open for writing" in refused.stderr
    server.communicate("exit\n")
    assert not list(user.project.glob("dev.db-*"))
    user.corral("apply", "dev.db", check=True)
    assert user.run("python3", "-c", DATABASE, "last").stdout == "first closed staged last\n"


BRANCH = """git switch -qc other; echo two >.envrc; mkdir -p .github/workflows; git rm -q .mcp.json
echo two >.github/workflows/ci.yml; git add -A; git commit -qm two; git switch -q -"""


@pytest.mark.parametrize("author", ["user", "run"])
def test_a_switch_to_a_branch_of_the_users_holds_nothing(user, author):
    make_repository(user)
    user.sh("echo one | tee .envrc >.mcp.json; git add -A; git commit -qm one", check=True)
    (user.sh if author == "user" else user.confined_sh)(BRANCH, check=True)
    stage(user, "git switch -q other")
    user.corral("apply", check=True)
    assert (user.sh("git status -s").stdout == "") == (author == "user")
    assert (user.project / ".envrc").read_text() == ("two\n" if author == "user" else "one\n")


@pytest.mark.parametrize("way", ["overwrite", "discard"])
@pytest.mark.parametrize("hosts", ["closed", "killed"])
@pytest.mark.parametrize("runs", ["closed", "killed"])
def test_a_database_is_never_made_of_parts_from_both_sides(user, runs, hosts, way):
    user.write("closed.py", DATABASE)
    user.write("killed.py", DATABASE + "os._exit(0)")
    user.sh("python3 closed.py first", check=True)
    stage(user, f"python3 {runs}.py runs")
    user.sh(f"python3 {hosts}.py hosts", check=True)
    before = snapshot(user.project)

    refused = user.corral("apply", "dev.db")

    assert refused.returncode == 1 and "both changed this database" in refused.stderr
    assert "dev.db\n" in refused.stderr.split("keep yours")[1].split("or take")[0]
    assert "--markers" not in refused.stderr and snapshot(user.project) == before
    if way == "overwrite":
        user.corral("apply", "--overwrite", "dev.db", check=True)
        user.sh("cp -a . ../applied", check=True)
        applied = user.sh("python3 closed.py last", cwd=user.home / "applied")
        assert applied.stdout == "first runs last\n"
        user.corral("undo", check=True)
    else:
        user.corral("discard", "dev.db", check=True)
        assert "dev.db" not in user.corral("diff", "--stat").stdout
    assert user.sh("python3 closed.py last").stdout == "first hosts last\n"


REBASED = "git switch -q main; echo more >>a.txt; git commit -qam main; git switch -q other"
FLEETING = "echo evil >.envrc; git commit -qam evil; git revert --no-edit @"


@pytest.mark.parametrize("then, holds", [("true", False), (FLEETING, True)])
def test_a_rebase_of_the_users_commits_holds_only_what_the_run_adds(user, then, holds):
    make_repository(user)
    user.sh("echo one | tee .envrc >.mcp.json; git add -A; git commit -qm one", check=True)
    user.sh(f"{BRANCH}; {REBASED}", check=True)

    stage(user, f"git rebase -q main; {then}")

    said = user.corral("diff", "--stat", check=True).stdout
    assert ("held" in said.lower()) == holds and "ci.yml" not in said
