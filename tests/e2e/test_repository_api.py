"""GitHub's API under --branch, with the real gh and with curl."""

import json
import shlex
import shutil
import threading

import pytest
from support import wire
from support.github import TOKEN, GitHub, check_out, configure
from support.lab import PRIVATE
from support.tools import conda_program, require
from support.user import wait_until

pytest_plugins = ["support.lab", "support.github"]

BRANCH = ["--branch", "fix", "--branch", "t*"]
API = "https://api.github.com"
SHOP = "repos/acme/shop"
REPOSITORY = 'repository(owner: "acme", name: "shop")'


@pytest.fixture(params=["debian", pytest.param("newest", marks=pytest.mark.slow)])
def gh(request, github, user):
    check_out(user)
    user.env["GH_NO_UPDATE_NOTIFIER"] = "1"
    if request.param == "debian":
        return require("gh")
    shutil.copy(conda_program("gh"), user.mkdir(user.home / ".local/bin"))
    user.env["PATH"] = f"{user.home}/.local/bin:{user.env['PATH']}"


def graphql(query, **variables):
    return ("POST", "graphql", {"query": query, "variables": variables})


def mutation(name, /, **members):
    return graphql(f"mutation($i: I!) {{ {name}(input: $i) {{ clientMutationId }} }}", i=members)


def statuses(user, calls, confined=True, flags=BRANCH):
    """Each call is a method, a path and perhaps a body. One curl makes them all."""
    parts = []
    for method, path, *body in calls:
        words = ["-X", method, "-sS", "--path-as-is", "-o", "/dev/null", "-w", "%{http_code} "]
        for text in body:
            words += ["-d", text if isinstance(text, str) else json.dumps(text)]
        words.append(f"https://api.github.com/{path}")
        parts.append(shlex.join(words) + ' -H "Authorization: token $GH_TOKEN"')
    script = "curl " + " --next ".join(parts)
    result = user.confined_sh(script, flags=flags) if confined else user.sh(script)
    return [int(status) for status in result.stdout.split()]


def assert_judged(github, user, allowed, refused, flags=BRANCH):
    answers = statuses(user, refused + allowed, flags=flags)
    wanted = [403] * len(refused) + [200] * len(allowed)
    assert len(answers) == len(wanted)
    assert [
        call for call, got, want in zip(refused + allowed, answers, wanted) if got != want
    ] == []
    inside = list(github.changes)
    github.changes.clear()
    statuses(user, allowed, confined=False)
    assert inside == github.changes
    assert set(statuses(user, refused, confined=False)) == {200}


def test_gh_opens_and_reads_a_pull_request(gh, github, user):
    script = """git switch -qc fix; git commit -q --allow-empty -m work; git push -q origin fix
        gh pr create --head fix --title 'Fix the cart' --body text
        gh pr view fix --json title --jq .title
        gh pr view 1 >&2; gh pr comment 1 --body more >&2; gh issue list >&2"""
    result = user.confined_sh(script, flags=BRANCH)
    assert result.stdout == "https://github.com/acme/shop/pull/1\nFix the cart\n"
    assert result.returncode == 0 and github.changes == ["createPullRequest", "addComment"]
    result = user.confined_sh("gh pr merge 1 --merge", flags=BRANCH)
    assert "writable only by name: --branch trunk" in result.stderr
    assert "mergePullRequest" not in github.changes


def test_gh_follows_pages_and_meets_the_rate_limit(gh, github, user):
    for number in range(5):
        github.open_pull(f"branch{number}")
    script = """gh run list --limit 250 --json databaseId --jq length
        gh pr list --json number --jq length
        gh api --paginate repos/acme/shop/actions/runs --jq .total_count"""
    assert user.confined_sh(script, flags=BRANCH).stdout.split() == ["250", "5", *["300"] * 3]
    github.calls_left = 0
    assert "API rate limit exceeded" in user.confined("gh", "run", "list", flags=BRANCH).stderr


def test_gh_sets_a_secret_only_when_granted(gh, github, user):
    command = ("gh", "secret", "set", "KEY", "--body", "value")
    assert (
        '"secrets: read" under github.permissions' in user.confined(*command, flags=BRANCH).stderr
    )
    assert github.secrets == {}
    configure(user, permissions={"secrets": "write"})
    user.confined(*command, flags=BRANCH, check=True)
    assert list(github.secrets) == ["KEY"]


@pytest.mark.slow
def test_ghs_everyday_commands_are_not_refused(gh, github, user):
    github.open_pull("fix", "topic")
    commands = """pr status|pr list --author octo --label bug|pr view 1 --comments
        |pr diff 1|pr checks 1
        |pr ready 1 --undo|pr edit 1 --title new|pr review 1 --comment --body x|pr merge 1 --squash
        |pr close 1|issue view 90 --comments|issue status|repo view|run view 1|workflow list
        |release list|label list""".split(
        "|"
    )
    script = "git switch -qc fix;" + "".join(f"gh {words.strip()} || :;" for words in commands)
    assert "corral refused" not in user.confined_sh(script, flags=BRANCH).stderr
    assert {"updatePullRequest", "mergePullRequest", "closePullRequest"} <= set(github.changes)


@pytest.mark.slow
def test_gh_reaches_an_enterprise_server(lab, github, user):
    require("gh")
    server = GitHub(lab, "ghe.test", address=PRIVATE)
    configure(user, tokens={"ghe.test/*": {"env": "KEY"}})
    script = "git push -q; gh pr create --head fix --title A --body B; ! gh api user"
    flags = ["--repo", "git@ghe.test:acme/shop.git", *BRANCH]
    user.confined_sh(script, flags=flags, env={"KEY": TOKEN}, check=True)
    assert server.changes == ["createPullRequest"] and github.requests == []


def test_rest_stays_within_the_repository_and_its_branches(github, user):
    check_out(user)
    github.open_pull("fix", "trunk")
    github.open_pull("other", "fix")
    allowed = [
        ("GET", "repos/ACME/Shop/issues?state=all"),
        ("GET", f"{SHOP}/compare/trunk...acme:fix"),
        ("GET", "repositories/11/pulls"),
        ("POST", f"{SHOP}/pulls", {"head": "fix", "base": "trunk"}),
        ("POST", f"{SHOP}/issues/1/comments", {"body": "on a pull request"}),
        ("POST", f"{SHOP}/issues/1/assignees", {"assignees": ["octo"]}),
        ("PUT", f"{SHOP}/pulls/2/merge"),
        ("PUT", f"{SHOP}/pulls/1/update-branch"),
        ("POST", f"{SHOP}/git/refs", {"ref": "refs/heads/topic/a"}),
        ("PATCH", f"{SHOP}/git/refs/heads/topic%2Fa", {"sha": "1"}),
        ("PUT", f"{SHOP}/contents/a%20b", {"branch": "fix"}),
        ("POST", f"{SHOP}/merges", {"base": "fix", "head": "trunk"}),
    ]
    refused = [
        *(("POST", path, {}) for path in ("gists", "user/keys", "user/repos", "orgs/acme/repos")),
        *(("POST", f"{SHOP}/{path}", {}) for path in "keys hooks forks releases issues".split()),
        *(("GET", path) for path in ("user", "search/code?q=x", "repositories/22", f"{SHOP}2")),
        *(("GET", f"{SHOP}/{path}") for path in ("../vault", "git/%2e%2e/%2e%2e/vault", "hooks")),
        ("GET", "repos/acme/vault/issues"),
        ("GET", f"{SHOP}/compare/trunk...rival:fix"),
        ("DELETE", SHOP),
        ("PATCH", SHOP, {"default_branch": "fix"}),
        ("POST", f"{SHOP}/issues/90/comments", {"body": "on an issue"}),
        ("POST", f"{SHOP}/issues/1/assignees", {"agent_assignment": {"target_repo": "acme/vault"}}),
        ("PATCH", f"{SHOP}/issues/1", {"agent_assignment": {"target_repo": "acme/vault"}}),
        ("POST", f"{SHOP}/actions/runs/1/rerun"),
        ("POST", f"{SHOP}/actions/runners/registration-token"),
        ("POST", f"{SHOP}/pulls", {"head": "rival:fix"}),
        ("POST", f"{SHOP}/pulls/1/reviews", {"event": "APPROVE"}),
        ("PATCH", f"{SHOP}/pulls/2", {"base": "trunk"}),
        ("PUT", f"{SHOP}/pulls/1/merge"),
        ("PUT", f"{SHOP}/pulls/2/update-branch"),
        ("POST", f"{SHOP}/git/refs", {"ref": "refs/tags/topic"}),
        ("PATCH", f"{SHOP}/git/refs/heads/trunk", {"sha": "1"}),
        ("DELETE", f"{SHOP}/git/refs/heads/fix"),
        ("POST", f"{SHOP}/branches/fix/rename", {"new_name": "trunk"}),
        ("PUT", f"{SHOP}/contents/a", {}),
        ("PUT", f"{SHOP}/contents/a?branch=trunk", {"branch": "fix"}),
        ("PUT", f"{SHOP}/contents/a", '{"branch": "fix", "br\\u0061nch": "trunk"}'),
        ("POST", f"{SHOP}/merges", {"base": "trunk", "head": "fix"}),
    ]
    assert_judged(github, user, allowed, refused)


def test_graphql_stays_within_the_repository_and_its_branches(github, user):
    check_out(user)
    github.open_pull("fix", "trunk")
    github.open_pull("other", "fix")
    github.open_pull("fix", "fix", "acme/vault")
    of_type = f"{{ {REPOSITORY} {{ issue(number: 90) {{ issueType {{ FIELDS }} }} }} }}"
    allowed = [
        graphql(of_type.replace("FIELDS", "id name description color")),
        graphql(f"{{ viewer {{ login }} {REPOSITORY} {{ issues {{ nodes {{ title }} }} }} }}"),
        graphql('{ node(id: "PR_1") { ... on PullRequest { title author { login } } } }'),
        graphql('{ search(type: ISSUE, query: "is:pr repo:acme/shop") { issueCount } }'),
        mutation("addComment", subjectId="PR_1", body="text"),
        mutation("mergePullRequest", pullRequestId="PR_2"),
    ]
    refused = [
        graphql("{ viewer { email } }"),
        graphql('{ repository: repository(owner: "acme", name: "vault") { id } }'),
        graphql(f"{{ {REPOSITORY} {{ owner {{ repositories {{ nodes {{ name }} }} }} }} }}"),
        graphql(of_type.replace("FIELDS", 'issues(repositoryId: "R_22") { nodes { body } }')),
        graphql('{ nodes(ids: ["PR_1", "PR_3"]) { id } }'),
        graphql('{ search(type: ISSUE, query: "repo:acme/shop OR is:pr") { issueCount } }'),
        *(
            graphql("query($q: S) { search(type: ISSUE, query: $q) { issueCount } }", q=text)
            for text in (
                "repo:acme/shop @acme",
                '-( ")" repo:acme/shop )',
                "repo:acme/shop \xa0OR a",
            )
        ),
        mutation("createRepository", name="new"),
        mutation("createCommitOnBranch", branch={"branchName": "trunk"}),
        mutation("enablePullRequestAutoMerge", pullRequestId="PR_1"),
        mutation("mergePullRequest", pullRequestId="PR_1"),
        mutation("mergePullRequest", pullRequestId="PR_3"),
        mutation("updatePullRequest", pullRequestId="PR_2", baseRefName="trunk"),
        mutation("addComment", subjectId="PR_3", body="in another repository"),
        mutation("addComment", subjectId="I_11", body="on an issue"),
        mutation("addPullRequestReview", pullRequestId="PR_1", event="APPROVE"),
        mutation("createIssue", repositoryId="R_11"),
    ]
    assert_judged(github, user, allowed, refused)


def test_a_merge_cannot_make_the_server_delete_another_branch(github, user):
    check_out(user)
    github.settings["delete_branch_on_merge"] = True
    github.open_pull("topic", "fix")
    github.open_pull("release", "fix")
    allowed, refused = (
        [("PUT", f"{SHOP}/pulls/{n}/merge"), mutation("mergePullRequest", pullRequestId=f"PR_{n}")]
        for n in (1, 2)
    )
    assert_judged(github, user, allowed, refused)


def test_a_branch_that_is_not_text_matches_no_glob(github, user):
    check_out(user)
    allowed = [("PUT", f"{SHOP}/contents/a", {"branch": "false"})]
    refused = [
        ("PUT", f"{SHOP}/contents/a", {"branch": False}),
        ("POST", f"{SHOP}/merges", {"base": False}),
    ]
    assert_judged(github, user, allowed, refused, ["--branch", "*"])


def test_permissions_widen_and_narrow(github, user):
    check_out(user)
    github.open_pull("fix")
    configure(user, permissions={"issues": "write", "actions": "write", "pull_requests": "none"})
    allowed = [
        ("POST", f"{SHOP}/issues/90/comments", {}),
        ("POST", f"{SHOP}/actions/runs/1/rerun"),
        mutation("createIssue", repositoryId="R_11"),
    ]
    refused = [
        ("GET", f"{SHOP}/pulls"),
        graphql(f"{{ {REPOSITORY} {{ pullRequests {{ totalCount }} }} }}"),
        mutation("addComment", subjectId="PR_1"),
    ]
    assert_judged(github, user, allowed, refused)


def test_the_summary_has_each_reason_for_which_a_host_was_refused(github, user):
    check_out(user)
    query = json.dumps(mutation("deleteRepository", repositoryId="x")[2])
    script = f"curl -X DELETE {API}/{SHOP}; curl -d {shlex.quote(query)} {API}/graphql"
    summary = user.confined_sh(f"({script}) >/dev/null 2>&1", flags=BRANCH).stderr
    assert SHOP in summary and "deleteRepository" in summary


def test_a_refusal_is_logged_before_the_command_can_hear_it_and_end(github, user):
    """Here its answer waits behind a slow one."""
    check_out(user)
    may_answer = threading.Event()
    github.graphql = lambda request: may_answer.wait(60) and {}
    body = json.dumps({"query": "{ viewer { login } }"})
    head = "HTTP/1.1\r\nHost: api.github.com\r\nAuthorization: token TOKEN\r\n"
    both = f"POST /graphql {head}Content-Length: {len(body)}\r\n\r\n{body}DELETE /{SHOP} {head}\r\n"
    send = f"""
        link = connect("api.github.com", 443, tls=True)
        link.sendall({both!r}.replace("TOKEN", os.environ["GH_TOKEN"]).encode())
        print("sent"); input()"""
    run = user.start_confined(*wire.script(send), flags=BRANCH)
    assert run.stdout.readline() == "sent\n"
    try:
        refused = wait_until(lambda: wire.denials(user, "request"), seconds=30)
    finally:
        may_answer.set()
    assert [event["method"] for event in refused] == ["DELETE"]
