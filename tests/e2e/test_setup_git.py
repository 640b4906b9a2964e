"""git has the same configuration inside as outside, less credentials and signing."""

import json

import pytest
from support.tools import require

IDENTITY = "[user]\nname = Ada\nemail = ada@example.test\n"
AT_WORK = "[user]\nemail = work@example.test\n"
COMMIT = "git commit -q --allow-empty -m one"
REFUSE = "#!/bin/sh\necho refused by the hook >&2; exit 1\n"


def configure(user, text):
    user.write(user.home / ".gitconfig", IDENTITY + text)
    user.sh("git init -q -b main", check=True)


def both_ways(user, script, **options):
    """Returns what the script prints, which must be the same inside and outside."""
    inside = user.confined_sh(script, check=True, **options).stdout
    assert inside == user.sh(script, check=True, **options).stdout
    return inside


def left_behind(user, *flags):
    plan = json.loads(user.corral("explain", "--json", *flags, check=True).stdout)
    return {item["what"]: item["fix"] for item in plan["left_behind"]}


@pytest.mark.parametrize(
    "condition, applies",
    [
        ("gitdir:~/project/", True),
        ("gitdir:./project/.git", True),
        ("gitdir/i:~/PROJECT/", True),
        ("gitdir:project/", True),
        ("gitdir:~/pro[a-z]ect/", True),
        ("gitdir:~/elsewhere/", False),
        ("onbranch:main", True),
        ("onbranch:release/", False),
        ("hasconfig:remote.*.url:git@example.test:acme/**", True),
        ("hasconfig:remote.*.url:git@example.test:other/**", False),
    ],
)
def test_each_kind_of_conditional_include(user, condition, applies):
    user.write(user.home / "work.inc", "[include]\npath = deeper.inc\n")
    user.write(user.home / "deeper.inc", AT_WORK)
    configure(user, f'[includeIf "{condition}"]\npath = work.inc\n')
    user.sh("git remote add origin git@example.test:acme/shop.git", check=True)

    assert (
        both_ways(user, "git config user.email") == f"{'work' if applies else 'ada'}@example.test\n"
    )


def test_a_condition_follows_the_branch_during_a_run(user):
    user.write(user.home / "work.inc", AT_WORK)
    configure(user, '[includeIf "onbranch:release/"]\npath = work.inc\n')

    user.confined_sh(f"{COMMIT}; git checkout -q -b release/1; {COMMIT}", check=True)

    assert user.sh("git log --format=%ae").stdout == "work@example.test\nada@example.test\n"


def test_the_settings_of_other_folders_stay_out(user):
    user.write(user.home / "client.inc", "[user]\nemail = ada@client.test\n")
    configure(user, '[includeIf "gitdir:~/client/"]\npath = client.inc\n')

    user.only_unconfined("grep -rq client.test ~")


def test_all_but_credentials_comes_along(anyone):
    kept = (
        '[alias]\nwho = "!git config user.name # \\"me\\""\n[core]\npager = less -R\n'
        '[url "https://mirror.test/"]\ninsteadOf = corp:\n[push]\nfollowTags\npushOption = a\n'
        'pushOption = b\n[url "ssh://git@forge.test/"]\npushInsteadOf = https://forge.test/\n'
        "[fetch]\nprune = true\n[mine]\nword = Zoë\n"
    )
    configure(anyone, kept)
    expected = anyone.sh("git config --global --list").stdout.replace("tags\n", "tags=true\n")
    configure(
        anyone,
        kept + "[http]\nextraHeader = X-Thing: decoy\n[github]\ntoken = decoy\n# token: decoy\n"
        "[sendemail]\nsmtpPass = decoy\n[credential]\nhelper = !echo password=decoy\n"
        '[alias]\nping = !curl -H "Authorization: Bearer decoy" a.test\n'
        '[url "https://decoy@forge.test/"]\ninsteadOf = forge:\n',
    )

    inside = anyone.confined_sh("git config --global --list").stdout

    assert inside == expected + "url.https://forge.test/.insteadof=forge:\n"
    anyone.only_unconfined("grep -rq decoy ~")


def test_signing_is_left_behind_and_said(user):
    configure(user, "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")

    result = user.confined_sh(COMMIT)

    assert result.returncode == 0 and "commits will be unsigned" in result.stderr


@pytest.mark.parametrize("way", ["file", "link", "call", "linked folder"])
def test_a_global_hook_refuses_inside_too(anyone, way):
    hook = anyone.home / ".config/hooks/pre-commit"
    script = anyone.write(anyone.home / "dotfiles/check-secrets", REFUSE, 0o755)
    if way == "linked folder":
        anyone.link(anyone.home / ".config", anyone.mkdir(anyone.home / "dotfiles/config"))
    if way == "link":
        anyone.link(hook, "../../dotfiles/check-secrets")
    else:
        calls = f'#!/bin/sh\nexec "$HOME/dotfiles/{script.name}"\n'
        anyone.write(hook, calls if way == "call" else REFUSE, 0o755)
    configure(anyone, "[core]\nhooksPath = ~/.config/hooks\n")

    for result in (anyone.sh(COMMIT), anyone.confined_sh(COMMIT)):
        assert result.returncode == 1 and "refused by the hook" in result.stderr
    anyone.confined_sh("mkdir ~/.config/app", check=True)
    anyone.only_unconfined("echo >>~/.config/hooks/pre-commit")


@pytest.mark.parametrize(
    "install", ["git config core.hooksPath ~/hooks", "ln -s ~/hooks/pre-commit .git/hooks"]
)
@pytest.mark.parametrize("is_later", [False, True])
def test_the_projects_own_hook_outside_it_refuses_or_is_named(user, install, is_later):
    user.write(user.home / "hooks/pre-commit", REFUSE, 0o755)
    configure(user, "")
    if is_later:
        user.confined("true", check=True)
    user.sh(install, check=True)

    said = user.confined_sh(COMMIT).stderr

    assert ("refused by the hook" in said) == (not is_later)
    assert (f"--ro {user.home}/hooks" in said) == is_later


@pytest.mark.parametrize("extra", [None, "words.txt"])
def test_a_hook_that_runs_a_folder_of_programs_refuses_or_is_named(user, extra):
    runner = '#!/bin/sh\nfor it in "$HOME"/checks/*; do ! test -x "$it" || "$it" || exit; done\n'
    user.write(user.home / "hooks/pre-commit", runner, 0o755)
    user.write(user.home / "checks/one", REFUSE, 0o755)
    if extra:
        user.write(user.home / "checks" / extra, "decoy")
    configure(user, "[core]\nhooksPath = ~/hooks\n")
    wanted = f"--ro {user.home}/checks" if extra else "refused by the hook"
    assert wanted in user.confined_sh(COMMIT).stderr


HOOKS_IN_PARTS = {
    "library": ("dot/lib/c.sh", 'L="$(dirname "$0")/../lib/c.sh"; ! test -f "$L" || . "$L"'),
    "dispatcher": (
        "dot/hooks/pre-commit.d/one",
        'for it in "$(readlink -f "$0")".d/*; do ! test -x "$it" || "$it" || exit; done',
    ),
}


@pytest.mark.parametrize("name", HOOKS_IN_PARTS)
@pytest.mark.parametrize("setting", ["[core]\nhooksPath = ~/t/hooks", "[init]\ntemplateDir = ~/t"])
def test_a_linked_hook_has_its_parts(user, name, setting):
    part, text = HOOKS_IN_PARTS[name]
    user.write(user.home / part, REFUSE, 0o755)
    text = text.replace('"$0")/..', '"$(readlink -f "$0")")/..')
    hook = user.write(user.home / "dot/hooks/pre-commit", f"#!/bin/sh\n{text}\n", 0o755)
    user.link(user.home / "t/hooks/pre-commit", hook)
    configure(user, setting + "\n")
    assert "refused by the hook" in user.confined_sh(f"git init -q a; cd a; {COMMIT}").stderr


def test_a_hook_runs_without_its_token(user):
    token = "azGDORePK8gMaC0QOYAMyEEuzJnyUi"
    text = REFUSE.replace("\n", f'\nT="${{PUSH_TOKEN:-{token}}}"\n', 1)
    hook = user.write(user.home / "hooks/pre-commit", text, 0o755)
    configure(user, "[core]\nhooksPath = ~/hooks\n")

    result = user.confined_sh(f"cat {hook}; {COMMIT}")

    assert "${PUSH_TOKEN:-corral-" in result.stdout and token not in result.stdout
    assert "refused by the hook" in result.stderr and f"--ro {hook}" in result.stderr
    assert token in user.confined("cat", hook, flags=["--ro", hook]).stdout


def test_a_filter_has_the_module_beside_it(user):
    user.write(user.home / "scripts/strip.py", "import sys, helper; print(helper.clean(input()))\n")
    user.write(user.home / "scripts/helper.py", "clean = lambda text: text.replace('OUT', '')\n")
    configure(user, '[filter "s"]\nclean = python3 -B ~/scripts/strip.py\n')
    user.write(".gitattributes", "*.nb filter=s\n")
    script = "git init -q; echo aOUT >a.nb; git add a.nb; git show :a.nb"
    assert user.confined_sh(script).stdout == "a\n"


def test_huskys_start_up_file_comes_along(user):
    user.write(user.home / ".config/husky/init.sh", "echo started\n")
    user.mkdir(".husky")
    assert both_ways(user, ". ~/.config/husky/init.sh") == "started\n"


def test_a_trailers_key_and_a_commit_in_an_alias_are_no_credentials(user):
    commit = "9ead1d93f0c7b5a2e4d6817c3b9f0a5e2d4c6b81"
    configure(user, f'[trailer "sign"]\nkey = "Signed-off-by: "\n[alias]\nnew = log {commit}..\n')
    assert commit in both_ways(user, "git config trailer.sign.key; git config alias.new")


def test_a_filter_comes_with_its_program_and_without_its_key(user):
    user.write(user.home / "tools/upper.py", "import sys; print(sys.stdin.read().upper())\n")
    key = user.write(user.home / "tools/key", "decoy\n", 0o700)
    user.write(user.home / "tools/env.sh", "export API_TOKEN=decoy\n")
    user.write(user.home / "attributes", "*.txt filter=upper\n")
    user.write("a.txt", "quiet")
    configure(
        user,
        '[filter "upper"]\nclean = python3 ~/tools/upper.py --key ~/tools/key\n'
        "[alias]\nship = !. ~/tools/env.sh\n[core]\nattributesFile = ~/attributes\n",
    )

    assert both_ways(user, "git hash-object -w a.txt | xargs git cat-file -p") == "QUIET\n"
    user.only_unconfined("cat ~/tools/key || cat ~/tools/env.sh")
    assert f"--ro {key}" in left_behind(user).values()


def test_lfs_stores_a_pointer(user):
    require("git-lfs")
    user.env["GIT_CONFIG_NOSYSTEM"] = "1"
    configure(user, "")
    user.sh("git lfs install; git lfs track '*.bin'; head -c 50000 /dev/zero >a.bin", check=True)

    user.confined_sh(f"git add -A; {COMMIT}", check=True)

    assert user.sh("git show HEAD:a.bin").stdout.startswith("version https://git-lfs")


@pytest.mark.parametrize("place", [".config/git/ignore", "xdg/git/ignore", "named"])
def test_the_global_ignore_file(user, place):
    user.write(user.home / place, "*.log\n")
    configure(user, "[core]\nexcludesFile = ~/named\n" if place == "named" else "")
    user.write("a.log")
    env = {"XDG_CONFIG_HOME": str(user.home / "xdg")} if place.startswith("xdg") else {}

    assert both_ways(user, "git status --porcelain --ignored", env=env) == "!! a.log\n"


def test_variables_choose_the_files_and_the_author(user):
    configure(user, "[mine]\nunused = 1\n")
    env = {
        "GIT_CONFIG_GLOBAL": str(user.write(user.home / "other", AT_WORK)),
        "GIT_AUTHOR_NAME": "Grace",
        "GIT_AUTHOR_DATE": "@1 +0000",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "mine.word",
        "GIT_CONFIG_VALUE_0": "given",
    }

    printed = both_ways(user, "git var GIT_AUTHOR_IDENT; git config --get-regexp mine", env=env)

    assert printed == "Grace <work@example.test> 1 +0000\nmine.word given\n"


def test_a_config_that_a_sandbox_could_write_chooses_no_grant(user):
    config = user.write(user.home / "dotfiles/gitconfig", IDENTITY)
    user.link(user.home / ".gitconfig", config)
    user.confined("true", cwd=config.parent, check=True)
    hooks = user.write(user.home / "private/pre-commit", "decoy\n").parent
    user.write(user.home / "cloud.ini", "[default]\nword = decoy\n" + AT_WORK)
    user.write(config, "[core]\nhooksPath = ~/private\n[include]\npath = ~/cloud.ini\n")

    user.only_unconfined("grep -rq decoy ~")
    assert both_ways(user, "git config user.email") == "work@example.test\n"
    assert f"--ro {hooks}" in left_behind(user).values()


def test_a_line_that_git_cannot_read_is_named(user):
    user.write(user.home / ".gitconfig", "\ufeff[user]\r\nname = A\r\n[oops\r\n")

    assert "~/.gitconfig:3:" in user.confined("true").stderr


def make_repository(user, name):
    user.sh(
        f"git init -q ../{name}; cd ../{name}; echo {name} >file; git add .; {COMMIT}", check=True
    )


def test_borrowed_objects_are_followed_at_every_launch(anyone):
    anyone.write(anyone.home / ".gitconfig", IDENTITY)
    make_repository(anyone, "base")
    anyone.sh("git clone -qs ../base ../middle; git clone -qs ../middle .", check=True)

    for _ in range(2):
        assert both_ways(anyone, "git show HEAD:file") == "base\n"
    anyone.only_unconfined("cat ../base/file")
    anyone.only_unconfined("touch ../base/.git/objects/new")


def test_objects_that_a_sandbox_could_have_named_are_not(user):
    configure(user, "")
    make_repository(user, "private")
    user.confined("true", check=True)
    store = user.home / "private/.git/objects"
    user.write(".git/objects/info/alternates", f"{store}\n")
    show = "git show " + user.sh("git -C ../private rev-parse HEAD").stdout

    assert f"--ro {store}" in user.only_unconfined(show).stderr
    user.confined_sh(show, flags=["--ro", store], check=True)


def test_a_review_sees_borrowed_objects_and_merges_under_the_projects_identity(user):
    user.write(user.home / "work.inc", AT_WORK)
    condition = '[includeIf "hasconfig:remote.*.url:**/base"]\npath = work.inc\n'
    user.write(user.home / ".gitconfig", IDENTITY + condition)
    make_repository(user, "base")
    user.sh("git clone -qs ../base .", check=True)
    user.confined_sh("echo run >>file; git commit -qam run", flags=["--review"], check=True)
    user.sh("echo host >other; git add other; git commit -qm host", check=True)

    user.corral("apply", "--yes", check=True)

    assert (user.project / "file").read_text() == "base\nrun\n"
    made = user.sh("git log --all --format=%ce --not origin/HEAD").stdout.split()
    assert len(made) >= 2 and set(made) == {"work@example.test"}
