"""--help, the man page, the completions and the schema say what the program does."""

import json
import re
import shlex

import pytest
from conftest import SOURCE
from support.tools import missing, require
from support.user import wait_until


@pytest.fixture
def schema(user):
    return json.loads(user.corral("--generate", "schema", check=True).stdout)


def commands_of(user):
    rows = user.corral("--help").stdout.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    return [row.split()[0] for row in rows if "this agent" not in row]


def flags_in(help_text):
    return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", help_text, re.MULTILINE))


def generated(user, kind, name):
    return user.write(user.home / name, user.corral("--generate", kind, check=True).stdout)


def test_the_version_is_the_projects(user):
    version = re.search(r"corral VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
    assert user.corral("--version").stdout == f"corral {version}\n"


def test_help_is_also_a_word(user):
    for words in ([], ["exec"]):
        assert user.corral("help", *words, check=True).stdout == user.corral(*words, "-h").stdout


def test_examples_use_flags_that_exist(user):
    lines = (SOURCE / "profiles/examples.list").read_text().splitlines()
    commands = commands_of(user)
    for line in (line.rsplit(" # ")[0] for line in lines if line.startswith("corral ")):
        words = shlex.split(line.split(" -- ")[0])[1:]
        name = words[: 2 if words[0] == "export" else 1] if words[0] in commands else []
        text = user.corral(*name, "--help", check=True).stdout
        assert {word for word in words if word.startswith("--")} <= flags_in(text), line
        assert "Examples:" in text


def test_the_man_page_has_every_command_and_flag(user):
    require("groff")
    page = user.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", generated(user, "man", "page"))

    assert page.stderr == ""
    for command in commands_of(user):
        assert f"\n   {command}\n" in page.stdout
        assert flags_in(user.corral(command, "--help").stdout) <= set(page.stdout.split())


def press_tab(user, shell, setup, line):
    """What an interactive shell has on its screen after two tabs."""
    require("tmux", shell[0])
    tmux = ["tmux", "-S", user.folder / "tmux"]

    def screen():
        return user.run(*tmux, "capture-pane", "-p").stdout

    user.run(*tmux, "-f", "/dev/null", "new", "-d", "-x", "200", "-y", "99", *shell, check=True)
    try:
        user.run(*tmux, "send-keys", f"{setup}; echo rea''dy", "Enter")
        wait_until(lambda: "ready" in screen())
        for typed, completed in line:
            user.run(*tmux, "send-keys", "C-u", typed, "Tab")
            wait_until(lambda: completed in screen(), screen)
    finally:
        print(screen())
        user.run(*tmux, "kill-server")


COMPLETIONS = [
    ("corral doc", "corral doctor"),
    ("corral --memory 1G cod", "corral --memory 1G codex"),
    ("corral log --den", "corral log --denied"),
    ("corral run --policy tea", "corral run --policy team.yaml"),
    ("corral run --allow preset:np", "corral run --allow preset:npm"),
    ("corral export kub", "corral export kubernetes"),
    ("corral export kubernetes --ima", "corral export kubernetes --image"),
    ("corral run --agent cla", "corral run --agent claude"),
    ("corral run --offline -- whoam", "corral run --offline -- whoami"),
]


def test_bash_completes(user):
    user.write("team.yaml")
    setup = f"source {generated(user, 'bash', 'corral')}"
    press_tab(user, ["bash", "--norc"], setup, COMPLETIONS)


@pytest.mark.slow
def test_zsh_completes(user):
    user.write("team.yaml")
    setup = f"fpath+={generated(user, 'zsh', 'zsh/_corral').parent}; autoload compinit; compinit -u"
    press_tab(user, ["zsh", "-f"], setup, COMPLETIONS)


@pytest.mark.slow
def test_fish_completes(user):
    require("fish")
    user.write("team.yaml")
    script = generated(user, "fish", "corral.fish")
    for typed, completed in COMPLETIONS:
        offers = user.run("fish", "-Nc", f"source {script}; complete -C '{typed}'")
        assert (offers.stdout.split()[:1], offers.stderr) == (completed.split()[-1:], ""), typed


def closed_maps(whole, schema, wrap=lambda value: value):
    """Each map with fixed keys, and a function that puts a value in its place in a policy."""
    if "$ref" in schema:
        _, group, name = schema["$ref"].split("/")
        schema = whole[group][name]
    if schema.get("additionalProperties") is False:
        yield schema["properties"], wrap
    for key, inner in schema.get("properties", {}).items():
        yield from closed_maps(whole, inner, lambda value, key=key: wrap({key: value}))
    if isinstance(inner := schema.get("additionalProperties"), dict):
        name = schema.get("propertyNames", {}).get("examples", ["NAME"])[0]
        yield from closed_maps(whole, inner, lambda value: wrap({name: value}))
    for choice in schema.get("anyOf", []) + schema.get("allOf", []):
        yield from closed_maps(whole, choice, wrap)


def explain(user, policy):
    """As the user's own file, in which every key may stand."""
    user.write(user.home / ".config/corral/config.yaml", json.dumps(policy))
    return user.corral("explain")


def test_the_schema_has_the_programs_keys(user, schema):
    for keys, wrap in closed_maps(schema, schema):
        policy = wrap({"no-such-key-at-all": 1})
        known = re.search(r"use one of: +(.*)", explain(user, policy).stderr)
        assert known and set(known[1].split(", ")) == set(keys), policy


def test_the_schema_and_the_program_judge_policies_alike(user, schema):
    try:
        from jsonschema import Draft7Validator
    except ImportError:
        missing("python3-jsonschema is not installed")
    Draft7Validator.check_schema(schema)
    keys = schema["properties"]
    good = [{key: value} for key in keys for value in keys[key].get("examples", [])]
    bad = [{"fs": ["~/notes"]}, {"memory": "lots"}, {"isolation": "privileged"}, {"publish": [0]}]
    bad += [{"secrets": {"A": {}}}, {"network": [{"ports": [22]}]}, {"mounts": ["."]}, {"cpus": 0}]

    for policy in good + bad:
        verdicts = Draft7Validator(schema).is_valid(policy), explain(user, policy).returncode == 0
        assert verdicts == (policy in good,) * 2, policy
