"""`corral export kubernetes`: the objects, a real API server's verdict, and the pod under crun."""

import json

import pytest
from support.github import TOKEN, GitHub, git
from support.kubernetes import expand, join_lab, pod_config
from support.tools import require

pytest_plugins = ["support.containers", "support.kubernetes", "support.lab"]

TASKS = [
    "Fix $(KEY) and $$HOME; `touch pwned` $(touch pwned) 'single' \"double\" \\n * \u00e9\u200b",
    'a: b\t# {"c": [1]} %s',
]
WHOLE = """\
--name fix-bugs --tasks tasks.txt --parallelism 50 --retries 0 --runtime-class kata
--secret KEY@a.test
--allow preset:npm --allow 10.1.2.0/24:5432 --allow [fd00::1]:22 --allow-private db.corp.test:*
--memory 1GB --cpus 2 --disk 1GB --timeout 1h --env PASSED --env SET=$(KEY) --deny .env
""".split()
TO_BRANCH = ["--tasks", "tasks.txt", "--repo", "acme/shop", "--branch", "agent/fix"]


@pytest.fixture(autouse=True)
def tasks(user):
    user.env.update(KEY="the-real-key", PASSED="of-this-machine")
    user.write("tasks.txt", ("\ufeff" + "\r\n\r\n".join(TASKS) + "\r\n").encode())


def try_export(user, *flags, command=("true",)):
    return user.corral("export", "kubernetes", "--image", "agent:1", *flags, "--", *command)


def export(user, *flags, **options):
    result = try_export(user, *flags, **options)
    assert result.returncode == 0
    return json.loads(result.stdout)


def test_the_job_has_the_tasks_the_limits_and_only_references_to_secrets(user):
    exported = export(user, *WHOLE)

    config_map, fence, job = exported["items"]
    template = job["spec"]["template"]
    container = template["spec"]["containers"][0]
    assert "the-real-key" not in str(exported) and "of-this-machine" not in str(exported)
    assert [config_map["data"][f"task-{index}"] for index in (0, 1)] == TASKS
    assert (job["spec"]["completions"], job["spec"]["parallelism"]) == (2, 2)
    assert template["spec"]["automountServiceAccountToken"] is False
    assert template["spec"]["runtimeClassName"] == "kata"
    assert template["spec"]["activeDeadlineSeconds"] > 3600
    assert 1 < int(container["resources"]["limits"]["memory"]) / 2**30 < 1.5
    references = [each["valueFrom"]["secretKeyRef"] for each in container["env"][2:]]
    assert [(each["key"], each["optional"]) for each in references] == [
        ("KEY", False),
        ("PASSED", True),
    ]
    assert fence["spec"]["podSelector"]["matchLabels"] == template["metadata"]["labels"]


def test_the_fence_is_no_wider_than_the_rules_need(user):
    def egress(*flags):
        return export(user, *flags)["items"][1]["spec"]["egress"]

    assert egress() == []
    only = {
        "to": [{"ipBlock": {"cidr": "10.1.2.0/24"}}],
        "ports": [{"protocol": "TCP", "port": 22}],
    }
    assert egress("--allow", "10.1.2.0/24:22") == [only]
    _, named = egress("--allow", "a.test:443", "--allow", "b.test:443")
    assert {"10.0.0.0/8", "169.254.0.0/16"} < set(named["to"][0]["ipBlock"]["except"])
    assert named["ports"] == [{"protocol": "TCP", "port": 443}]


@pytest.mark.parametrize(
    "policy, flags, words",
    [
        ('fs: ["ro:~/notes"]', [], "policy.yaml:1: ~/notes is a path on this machine"),
        ("{}", ["--rw", "/srv"], "--rw: /srv is a path on this machine"),
        ('deny: ["~/project/keys"]', [], "write it from the project:  ./keys"),
        ("sockets: [/run/a.sock]", [], "a pod has no /run/a.sock"),
        ("network: [localhost:5432]", [], "name a Service"),
        ("secrets: {A: {hosts: [a.test], command: [pass]}}", [], "take it from a variable"),
        ("{}", ["--branch", "fix"], "--repo OWNER/NAME"),
        ("{}", ["--repo", "acme/shop", "--branch", "a/*"], "cannot be a glob"),
        ("mounts: [./a:rw]", ["--repo", "acme/shop", "--name", "a"], "the project's grant"),
        ("containers: true", [], "a pod has no container engine"),
        ("image: node:22", [], "a pod has no store of images"),
        ("{}", ["--ask"], "no user to ask"),
        ("{}", ["--name", "Fix_Bugs"], "lower-case"),
        ("first\n--dangerous\n", ["--tasks", "policy.yaml"], "policy.yaml:2: the command would"),
        (" \n", ["--tasks", "policy.yaml"], "has no task"),
        (b"caf\xe9", ["--tasks", "policy.yaml"], "policy.yaml:1: this line is not UTF-8"),
    ],
)
def test_what_makes_no_sense_in_a_pod_is_refused(user, policy, flags, words):
    user.write("policy.yaml", policy)
    result = try_export(user, *flags, *([] if "--tasks" in flags else ["--policy", "policy.yaml"]))

    assert (result.returncode, result.stdout) == (125, "") and words in result.stderr


def test_a_program_in_the_home_is_refused(user):
    result = try_export(user, command=[user.home / "bin/agent"])

    assert result.returncode == 125 and "bin/agent is a path on this machine" in result.stderr


def test_the_pods_own_variables_and_globs_do_not_come_from_the_secret(user):
    result = try_export(user, "--env", "JOB_COMPLETION_INDEX", "--env", "AWS_*")

    assert result.returncode == 0 and "secretKeyRef" not in result.stdout
    assert '"AWS_*" takes no variable from the Secret' in result.stderr


def test_an_untrusted_policy_is_not_exported(user):
    user.write("corral.yaml", "network: [a.test]")

    assert "corral trust" in try_export(user).stderr


@pytest.mark.slow
def test_an_api_server_accepts_it_under_the_baseline_standard(user, kubectl):
    def create(document, *flags):
        return kubectl("create", "--validate=strict", "-f-", *flags, input=json.dumps(document))

    levels = {f"pod-security.kubernetes.io/{mode}": "baseline" for mode in ("enforce", "warn")}
    space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "labels": levels}}
    kata = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    assert create(space).returncode == create({**kata, "handler": "kata"}).returncode == 0
    assert kubectl("-na", "create", "serviceaccount", "default").returncode == 0

    for exported in (
        export(user),
        export(user, *WHOLE),
        export(user, "--no-apparmor", "--allow=*"),
    ):
        result = create(exported, "-na")
        assert result.returncode == 0, result.stderr
        # A Job's template only draws a warning. The pod is what the standard is enforced on.
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
        pod["spec"] = exported["items"][2]["spec"]["template"]["spec"]
        result = create(pod, "-na", "--dry-run=server")
        assert result.returncode == 0, result.stderr

    for change, verdict in (
        ({"hostIPC": True, "hostUsers": True}, "baseline"),
        ({"typo": 1}, "typo"),
    ):
        pod["spec"]["containers"][0]["securityContext"].pop("procMount", None)
        refused = create({**pod, "spec": pod["spec"] | change}, "-na", "--dry-run=server")
        assert refused.returncode != 0 and verdict in refused.stderr


@pytest.mark.slow
@pytest.mark.crun
@pytest.mark.parametrize("index", [0, 1])
def test_the_pod_runs_its_task_under_the_whole_policy(user, image, index):
    user.write(user.home / ".config/corral/config.yaml", "env: [FROM_CONFIG=1]\nbase: team")
    user.write(user.home / ".config/corral/bases/team.yaml", "env: [FROM_TEAM=2]")
    user.write("ci/base.yaml", "deny: [/etc/debian_version]")
    user.write("corral.yaml", "base: ./ci/base.yaml\nenv: [FROM_PROJECT=3]")
    user.corral("trust", check=True)
    script = """printf '%s\\n' "$0" "$KEY $SET $PASSED $FROM_CONFIG$FROM_TEAM$FROM_PROJECT"
        touch made; ls; cat /etc/debian_version /policy/*/start; getent hosts b.test; exit 3"""
    exported = export(user, *WHOLE, command=["sh", "-c", script])

    result = image.run(pod_config(image, exported, index, {"KEY": "key-in-pod", "PASSED": "p"}))

    assert result.stdout == f"{TASKS[index]}\ncorral-placeholder-KEY $(KEY) p 123\nmade\n"
    outcome = json.loads(result.stderr.splitlines()[-1])
    assert (result.returncode, outcome["exit_status"]) == (3, 3)
    assert outcome["denials"][0]["host"] == "b.test"


@pytest.mark.slow
@pytest.mark.crun
def test_the_pod_pushes_its_results_to_its_own_branch(user, image, lab):
    github = GitHub(lab)
    script = 'printf %s "$0" >result; echo worked; ! git push -q origin HEAD:agent/fix-0'
    exported = export(user, *TO_BRANCH, command=["sh", "-c", script])

    result = image.run(join_lab(image, pod_config(image, exported, 1, {"GH_TOKEN": TOKEN}), lab))

    assert (result.returncode, result.stdout) == (0, "worked\n") and TOKEN not in result.stderr
    outcome = json.loads(result.stderr.splitlines()[-1])
    assert outcome["exit_status"] == 0 and "agent/fix" in str(outcome["denials"])
    assert set(github.refs()) == {"refs/heads/trunk", "refs/heads/agent/fix-1"}
    assert git("-C", github.path(), "show", "agent/fix-1:result") == TASKS[1]


def run_pods_command(user, script, *flags):
    """That of the second task, outside a container. Gives its status and the log's outcomes."""
    config_map, _, job = export(user, *TO_BRANCH, *flags, command=["sh", "-c", script])["items"]
    (container,) = job["spec"]["template"]["spec"]["containers"]
    folder = user.folder / "policy"
    for name, text in config_map["data"].items():
        user.write(folder / name, text)
    env = {"CORRAL_BRANCH": "agent/fix", "GH_TOKEN": TOKEN, "JOB_COMPLETION_INDEX": "1"}
    env["PATH"] = f"{user.corral_path.parent}:{user.env['PATH']}"
    words = [expand(w, env).replace("/policy/corral", str(folder)) for w in container["args"]]

    result = user.run("sh", folder / "start", *words, env=env, timeout=120)

    outcomes = result.stderr.rpartition("\n\n")[2].splitlines()
    return result.returncode, [json.loads(line)["exit_status"] for line in outcomes]


def test_a_denied_file_in_the_repository_does_not_cost_the_results(user, lab):
    github = GitHub(lab)
    github.commit("acme/shop", "trunk", {".env": "A=1", "keys/a": "b"})

    assert run_pods_command(user, "echo >result", "--deny=.env", "--deny=keys") == (0, [0])
    assert git("-C", github.path(), "diff", "--name-only", "trunk", "agent/fix-1") == "result\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "script, policy, statuses",
    [
        ("echo >result; exit 3", "{}", [3]),
        ("echo >result; echo >.git/index.lock", "{}", [0, 1]),
        ("cat README", "workspace: readonly", [0]),
    ],
)
def test_the_log_ends_with_the_outcome_that_decided_the_pod(user, lab, script, policy, statuses):
    github = GitHub(lab)
    user.write("policy.yaml", policy)

    assert run_pods_command(user, script, "--policy=policy.yaml") == (statuses[-1], statuses)
    assert ("refs/heads/agent/fix-1" in github.refs()) == (statuses == [0])


@pytest.mark.slow
def test_large_files_are_pushed_with_the_results(user, lab):
    require("git-lfs")
    github = GitHub(lab)
    github.commit("acme/shop", "trunk", {".gitattributes": "*.bin filter=lfs -text"})

    assert run_pods_command(user, "echo weights >model.bin") == (0, [0])
    assert list(github.large_files.values()) == [b"weights\n"]
