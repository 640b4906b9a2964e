"""`corral run --json` and the GitHub Action tell a program how a run ended."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import SOURCE
from support.github import TOKEN, GitHub
from support.tools import conda_program, require

pytest_plugins = ["support.lab"]

FIELDS = "version outcome exit_status run signal limit error usage denials changes held".split()


def outcome_of(user, script, *flags):
    result = user.confined_sh(script, flags=["--json-file", "outcome.json", *flags])
    outcome = json.loads((user.project / "outcome.json").read_text())
    assert list(outcome) == FIELDS and outcome["exit_status"] == result.returncode
    return outcome


@pytest.mark.parametrize(
    "script, flags, expected",
    [
        ("exit 137", [], {"outcome": "exited", "exit_status": 137, "signal": None}),
        ("exit 125", [], {"outcome": "exited", "error": None}),
        ("kill -KILL $$", [], {"outcome": "killed", "exit_status": 137, "signal": 9}),
        ("sleep 60", ["--timeout", "50ms"], {"outcome": "over-limit", "limit": "timeout"}),
        ("true", ["--memory", "lots"], {"outcome": "failed", "exit_status": 125, "run": None}),
        ("true", ["--secret", "UNSET@a.test"], {"outcome": "failed", "usage": None}),
    ],
)
def test_each_way_to_end_has_its_type(user, script, flags, expected):
    outcome = outcome_of(user, script, *flags)

    assert outcome | expected | {"version": 1} == outcome
    if outcome["outcome"] == "failed":
        assert outcome["error"]["message"] and outcome["error"]["fixes"][0]["action"]
    else:
        assert outcome["usage"]["elapsed_ms"] >= 0
        assert user.corral("log", outcome["run"]).returncode == 0


def test_denials_come_with_the_flag_that_allows_them(user):
    denial = outcome_of(user, "getent hosts a.test")["denials"][0]

    assert (denial["host"], denial["fix"]) == ("a.test", "--allow a.test")


def test_changes_are_those_of_a_review_and_a_planted_file_is_held(user):
    user.write("old")
    live = outcome_of(user, "echo >.envrc")
    assert live["changes"] is None
    assert [file["path"] for file in live["held"]] == [str(user.project / ".envrc")]

    reviewed = outcome_of(user, "rm old; echo >new", "--review")
    changes = {change["path"]: change["status"] for change in reviewed["changes"]["files"]}
    assert (changes, reviewed["held"]) == ({"old": "deleted", "new": "added"}, [])


def test_a_descriptor_leaves_the_commands_streams_clean_and_is_not_inherited(anyone):
    script = "printf out; printf err >&2; { echo forged >&3; } 2>/dev/null"
    result = anyone.run(
        "sh", "-c", '"$@" 3>../outcome', "sh",
        anyone.corral_path, "run", "--json-fd", "3", "--", "sh", "-c", script,
    )  # fmt: skip

    assert (result.stdout, result.stderr) == ("out", "err")
    assert json.loads((anyone.home / "outcome").read_text())["outcome"] == "exited"


def test_alone_it_is_the_last_line_of_standard_error(user):
    for flags in ([], ["--cpus", "0"]):
        result = user.confined_sh("printf unfinished >&2", flags=["--json", *flags])
        assert json.loads(result.stderr.splitlines()[-1])["exit_status"] == result.returncode


def test_the_sandbox_cannot_forge_or_redirect_the_file(user):
    user.mkdir("reports")
    flags = ["--json-file", "reports/outcome.json"]
    for script in ("echo {} >reports/outcome.json", "rm reports/outcome.json", "mv reports old"):
        user.only_unconfined(script, flags=flags)
    precious = user.write(user.home / "precious", "kept")
    user.confined("ln", "-s", precious, "planted.json", check=True)

    result = user.confined("true", flags=["--json-file", "planted.json"])

    assert result.returncode == 125 and precious.read_text() == "kept"


def test_the_file_is_out_of_reach_of_a_run_in_a_clone_too(user, lab):
    GitHub(lab)
    report = user.mkdir(user.home / "reports") / "outcome.json"
    flags = ["--repo", "acme/shop", "--rw", report.parent, "--json-file", report]
    script = f"echo >{report.parent}/other; rm {report}"

    user.only_unconfined(script, flags=flags, env={"GH_TOKEN": TOKEN})


@pytest.mark.parametrize(
    "flags",
    [["--json-fd", "9"], ["--json-fd", "x"], ["--json-file", "a/b"]],
)
def test_a_place_that_cannot_be_written_stops_the_launch(user, flags):
    result = user.confined("echo", "ran", flags=flags)

    assert (result.returncode, result.stdout) == (125, "") and flags[0] in result.stderr


def test_nothing_waits_for_an_answer_without_a_terminal(user):
    """Standard input stays open and silent, so a prompt would never end."""
    user.confined("true", check=True)
    user.write("corral.yaml", "network: [a.test]")
    for words in (["run", "--", "true"], ["clean"]):
        assert user.start(user.corral_path, *words).wait(30) == 125


def run_step(user, **inputs):
    """As a runner starts the action's last step."""
    require("jq")
    shutil.copytree(SOURCE / "packaging/action", user.folder / "action", dirs_exist_ok=True)
    files = {
        name: user.write(user.home / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    }
    env = {f"INPUT_{name.upper()}": inputs.get(name, "") for name in ("run", "policy", "flags")}
    env |= {name: str(path) for name, path in files.items()}
    env |= {"RUNNER_TEMP": str(user.home), "PATH": f"{user.corral_path.parent}:{user.env['PATH']}"}
    result = user.run(user.folder / "action/run", env=env)
    outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
    return result, outputs, files["GITHUB_STEP_SUMMARY"].read_text()


def test_the_action_runs_a_step_under_a_policy_and_sums_it_up(user):
    user.write("ci policy.yaml", "deny: [private]")
    user.write("private")
    script = "echo $WORDS $MORE; cat private 2>&- || echo ::add-mask::x\n"
    script += "getent hosts a.test '<b>.test'; :"
    flags = "--env WORDS=two words\r\n\n  --timeout  1m\n--env=MORE=and a third"

    result, outputs, summary = run_step(user, run=script, policy="ci policy.yaml", flags=flags)

    pause, *lines, resume = result.stdout.splitlines()
    assert lines[:2] == ["two words and a third", "::add-mask::x"]
    assert resume == f"::{pause.removeprefix('::stop-commands::')}::"
    assert (result.returncode, outputs["outcome"], outputs["exit-status"]) == (2, "exited", "2")
    assert json.loads(open(outputs["report"]).read())["denials"]
    assert "--allow a.test" in summary and "<b>" not in summary


def test_the_action_shows_a_refusal_as_text(user):
    result, outputs, summary = run_step(user, run="true", policy="<img>|[x](y).yaml")

    assert (result.returncode, outputs["outcome"]) == (125, "failed")
    assert "no such policy file" in summary and "<img>" not in summary and "[x](y)" not in summary


@pytest.mark.slow
def test_actionlint_accepts_the_action_and_the_example(tmp_path):
    """It checks an action only where a workflow uses it from the same repository."""
    workflow = tmp_path / ".github/workflows/example.yml"
    workflow.parent.mkdir(parents=True)
    os.mkdir(tmp_path / ".git")
    shutil.copy(SOURCE / "action.yml", tmp_path)
    example = (
        (SOURCE / "examples/github-workflow.yml").read_text().replace("OWNER/corral@main", "./")
    )

    for text, status in ((example, 0), (example.replace("flags:", "flag:"), 1)):
        workflow.write_text(text)
        assert subprocess.run([conda_program("actionlint")], cwd=tmp_path).returncode == status


@pytest.mark.parametrize(
    "code, flags, files",
    [
        ("usage", ["--name", "a/b"], {}),
        ("policy", ["--memory", "lots"], {}),
        ("policy", [], {"corral.yaml": "netwrok: []\n"}),
        ("untrusted", [], {"corral.yaml": "network: [a.test]\n"}),
        ("unenforceable", ["--max-fds", "2000000000"], {}),
        ("secrets-found", [], {"corral.yaml": "scan: refuse\n", ".env": f"GH_TOKEN={TOKEN}\n"}),
        ("network", ["--secret", "UNSET@a.test"], {}),
    ],
)
def test_a_refusal_has_the_code_of_its_step(user, code, flags, files):
    for name, text in files.items():
        user.write(name, text)

    assert outcome_of(user, "true", *flags)["error"]["code"] == code
