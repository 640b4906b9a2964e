"""A review is a place to go on working: --resume-review, apply -p, and conflicts."""

import os
import re

import pytest
from support.agents import DUMMY_KEY
from support.model_apis import AnthropicApi
from support.records import on_terminal, read_until
from support.reviews import LINES, changes, git, make_repository, snapshot, stage
from test_agent_conversations import ID, OTHER_ID, claude_path, lines, said
from test_agent_setup import at_home, install_echo

pytest_plugins = ["support.lab", "support.agents"]

TWO_HUNKS = "sed -i 's/^line 2$/two/; s/^line 19$/nineteen/' a.txt"


def review_in(result):
    return re.search(r"--resume-review (\w+)", result.stderr)[1]


def pending(user):
    return sorted(file["path"] for file in changes(user)["files"])


def apply_with_answers(user, answers, *words):
    """Gives the exit status and all that was shown."""
    with on_terminal(user, "apply", "-p", *words) as (process, keyboard):
        shown = ""
        for answer in answers:
            shown += read_until(keyboard, ",?] ")
            os.write(keyboard, f"{answer}\n".encode())
        return process.wait(60), shown


def test_any_pending_review_goes_on_with_a_command_or_a_shell(user):
    make_repository(user)
    first = review_in(stage(user, "echo one >log; echo home >~/note"))
    stage(user, "echo other >other")

    user.confined_sh("cat ~/note >>log", flags=["--resume-review", first], check=True)
    user.corral("--resume-review", first, input="echo shell >>log; ! ls other\n", check=True)

    assert not (user.project / "log").exists()
    user.corral("apply", first, check=True)
    assert (user.project / "log").read_text() == "one\nhome\nshell\n"
    for word, reason in ((first, "applied already"), ("typo", "no review")):
        result = user.confined("touch", "stray", flags=["--resume-review", word])
        assert result.returncode == 125 and reason in result.stderr
    assert not (user.project / "stray").exists()


def test_a_conversation_outlasts_runs_that_change_no_file(user):
    install_echo(user, "claude")
    at_home(
        user,
        ".local/bin/claude",
        "#!/bin/sh\ncat ~/.claude/projects/*/*.jsonl\n",
        0o755,
    )
    reviews = []
    for name, text in ((ID, "albatross"), (OTHER_ID, "badger")):
        path = claude_path(user.project, name)
        script = f"mkdir -p $(dirname ~/{path}); cat >~/{path}"
        flags = ["--review", "--agent", "claude"]
        result = user.confined_sh(script, flags=flags, input=lines(said(text, user.project)))
        reviews.append(review_in(result))
    stage(user, "echo cache >~/cache")

    assert all(review in user.corral("diff", "--list").stdout for review in reviews)
    assert "badger" in user.corral("--review", "claude", "--continue").stdout
    assert "albatross" in user.corral("--review", "claude", "--resume", ID).stdout
    assert "albatross" in user.corral("--resume-review", reviews[0], "claude").stdout
    live = user.corral("claude", "--continue")
    assert live.stdout == "" and review_in(live) == reviews[1]
    assert user.corral("--review", "claude").stdout == ""


def test_hunks_that_are_left_stay_pending_and_undo_takes_back_the_rest(user):
    make_repository(user)
    stage(
        user,
        f"{TWO_HUNKS}; rm b.txt; mkdir new; printf '\\033[2J' >new/c; git commit -qam all",
    )
    user.sh("sed -i 's/^line 10$/mine/' a.txt", check=True)
    before = snapshot(user.project, without=["objects"])

    status, shown = apply_with_answers(user, ["?", "n", "y", "n", "y"])

    assert status == 0 and "leave it pending" in shown and "\033[2J" not in shown
    text = (user.project / "a.txt").read_text()
    assert "nineteen" in text and "mine" in text and "two" not in text
    assert (user.project / "new/c").exists() and pending(user) == ["a.txt", "b.txt"]
    assert git(user, "log -1 --format=%s") == "start"
    diff = user.corral("diff").stdout
    assert "+two" in diff and "nineteen" not in diff
    assert apply_with_answers(user, "yyy")[0] == 0
    assert git(user, "log -1 --format=%s") == "all" and git(user, "status -s a.txt") == "M a.txt"
    assert re.findall("two|mine|nineteen", (user.project / "a.txt").read_text()) == [
        "two",
        "mine",
        "nineteen",
    ]
    for _ in range(2):
        user.corral("undo", check=True)
    assert snapshot(user.project, without=["objects"]) == before


def test_patch_offers_no_held_file_and_applies_nothing_without_answers(user):
    user.write("a.txt", LINES.rstrip())
    stage(user, f"{TWO_HUNKS}; echo evil >.envrc")
    before = snapshot(user.project)
    assert "needs a terminal" in user.corral("apply", "-p").stderr
    assert apply_with_answers(user, ["y", "\x04"])[0] == 125
    assert apply_with_answers(user, "q")[0] == 0
    assert snapshot(user.project) == before

    assert apply_with_answers(user, "yq")[0] == 0

    assert (user.project / "a.txt").read_text() == LINES.rstrip().replace("line 2\n", "two\n")
    assert pending(user) == [".envrc", "a.txt"]


def make_conflicts(user):
    make_repository(user)
    stage(user, "sed -i 's/^line 5$/theirs/' a.txt; rm b.txt; echo other >other")
    user.sh("sed -i 's/^line 5$/mine/' a.txt b.txt", check=True)
    return snapshot(user.project)


@pytest.mark.parametrize("asks", [False, True])
def test_a_conflict_is_written_with_markers(user, asks):
    before = make_conflicts(user)

    if asks:
        assert apply_with_answers(user, "mny")[0] == 1
    else:
        assert user.corral("apply", "--markers").returncode == 1

    marked = "line 4\n<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> the run's\nline 6\n"
    assert marked in (user.project / "a.txt").read_text()
    assert (user.project / "other").exists() and pending(user) == ["b.txt"]
    user.corral("undo", check=True)
    assert snapshot(user.project) == before and pending(user) == [
        "a.txt",
        "b.txt",
        "other",
    ]


def test_a_conflict_goes_to_the_users_merge_tool(user):
    make_conflicts(user)
    user.corral("discard", "b.txt", check=True)
    git(user, "config merge.tool own; git config mergetool.own.trustExitCode true")
    git(user, "config mergetool.own.cmd false")
    mine = (user.project / "a.txt").read_text()
    assert user.corral("apply", "--mergetool", input="").returncode == 1
    assert (user.project / "a.txt").read_text() == mine and pending(user) == ["a.txt"]
    git(user, "config mergetool.own.cmd true")
    assert user.corral("apply", "--mergetool", input="").returncode == 1
    assert (user.project / "a.txt").read_text() == mine and pending(user) == ["a.txt"]

    tool = 'for side in "$BASE" "$LOCAL" "$REMOTE"; do sed -n 6p "$side"; done >"$MERGED"'
    git(user, f"config mergetool.own.cmd '{tool}'")
    user.corral("apply", "--mergetool", input="", check=True)

    assert (user.project / "a.txt").read_text() == "line 5\nmine\ntheirs\n"
    assert git(user, "status -s").split() == ["M", "a.txt", "M", "b.txt", "??", "other"]


@pytest.mark.slow
def test_the_real_claude_goes_on_in_a_review(user, lab, install_agents):
    install_agents(user, "claude")
    make_repository(user)
    api = AnthropicApi(lab, "echo tool-ran", lambda headers: True)
    user.env["ANTHROPIC_API_KEY"] = DUMMY_KEY
    options = {"input": "", "timeout": 300, "check": True}
    words = ["--dangerously-skip-permissions", "-p"]

    first = user.corral("--review", "claude", *words, "albatross", **options)
    assert "changed nothing" in first.stderr
    api.command = "echo made >>new"
    user.corral("--review", "claude", "--continue", *words, "badger", **options)
    hint = re.search(r"corral (--resume-review .*)", first.stderr)[1].split()
    user.corral(*hint, *words, "cormorant", **options)

    prompts = ["albatross", "badger", "cormorant"]
    assert re.findall("|".join(prompts), api.asked[-1]) == prompts
    user.corral("apply", check=True)
    assert (user.project / "new").read_text() == "made\nmade\n"
