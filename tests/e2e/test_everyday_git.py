"""Git works with no policy."""

import pytest
from support import namespace

IDENTITY = "[user]\n\tname = Ada Tester\n\temail = ada@example.test\n"

DAILY_WORK = """
git checkout -q -b feature
echo feature > feature.txt
git add -A
git commit -q -m feature

echo unfinished >> feature.txt
git stash -q
git checkout -q -b upstream HEAD~
echo upstream > upstream.txt
git add -A
git commit -q -m upstream

git checkout -q feature
git rebase -q upstream
git stash pop -q
git commit -q -am finished
git gc -q
"""


def make_repository(person, folder):
    person.write(folder / "src/main.c", "int main(void) { return 0; }\n")
    person.sh("git init -q -b main; git add -A; git commit -q -m first", cwd=folder, check=True)
    return folder


def at_the_top(person):
    return make_repository(person, person.project)


def in_a_subfolder(person):
    return at_the_top(person) / "src"


def in_a_linked_worktree(person):
    at_the_top(person)
    person.sh("git worktree add -q ../linked", check=True)
    return person.home / "linked"


def in_a_submodule(person):
    at_the_top(person)
    make_repository(person, person.home / "library")
    person.sh(
        "git -c protocol.file.allow=always submodule -q add ../library vendor/library;"
        "git commit -q -m library",
        check=True,
    )
    return person.project / "vendor/library"


@pytest.mark.parametrize(
    "place", [at_the_top, in_a_subfolder, in_a_linked_worktree, in_a_submodule]
)
def test_commit_stash_and_rebase(anyone, place):
    anyone.write(anyone.home / ".gitconfig", IDENTITY)
    folder = place(anyone)

    result = anyone.confined_sh(DAILY_WORK, cwd=folder)

    assert (result.returncode, result.stderr) == (0, "")

    def host_git(*words):
        return anyone.run("git", *words, cwd=folder, check=True).stdout.splitlines()

    assert host_git("log", "--format=%an: %s") == [
        f"Ada Tester: {subject}" for subject in ("finished", "feature", "upstream", "first")
    ]
    added = host_git("diff", "--name-only", "HEAD~3")
    assert [path.split("/")[-1] for path in added] == ["feature.txt", "upstream.txt"]
    assert host_git("status", "--porcelain", "--ignored") == []
    assert (folder / "feature.txt").read_text() == "feature\nunfinished\n"
    assert (folder / "feature.txt").stat().st_uid == anyone.uid


def test_a_submodule_is_usable_from_the_top(user):
    user.write(user.home / ".gitconfig", IDENTITY)
    in_a_submodule(user)

    user.confined_sh(
        "git -C vendor/library commit -q --allow-empty -m inner; git commit -q -am outer",
        check=True,
    )

    assert "> inner" in user.run("git", "show", "--submodule=log").stdout


def test_guarded_files_do_not_look_changed(user):
    user.write(user.home / ".gitconfig", IDENTITY)
    user.write(".envrc", "export A=1\n")
    user.write(".vscode/settings.json", "{}\n")
    user.write(".husky/pre-commit", "true\n", mode=0o755)
    at_the_top(user)

    result = user.confined_sh("git add -A; git status --porcelain")

    assert (result.returncode, result.stdout) == (0, "")


def test_a_gitconfig_linked_to_another_mount(user):
    store = user.mkdir(user.folder / "store")
    namespace.mount("tmpfs", store, "tmpfs")
    try:
        user.link(user.home / ".gitconfig", user.write(store / "gitconfig", IDENTITY))
        result = user.confined("git", "config", "user.name")
    finally:
        namespace.unmount(store)

    assert result.stdout == "Ada Tester\n"


@pytest.mark.parametrize(
    "link, target, file",
    [
        (".gitconfig", "dotfiles/gitconfig", "dotfiles/gitconfig"),
        (".config", "dotfiles/config", "dotfiles/config/git/config"),
    ],
)
def test_identity_behind_a_dotfile_link(user, link, target, file):
    user.write(user.home / file, IDENTITY)
    user.link(user.home / link, target)

    assert user.confined("git", "config", "user.email").stdout == "ada@example.test\n"


def test_identity_from_an_included_file(user):
    user.write(user.home / ".gitconfig", "[include]\n\tpath = ~/.gitconfig.local\n")
    user.write(user.home / ".gitconfig.local", IDENTITY)

    assert user.confined("git", "config", "user.name").stdout == "Ada Tester\n"
