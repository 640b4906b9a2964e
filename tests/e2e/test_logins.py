"""An agent's OAuth login, with curl in the agent's place. test_real_agents.py has the real ones."""

import json
import os
import signal
import threading
import time

import pytest
from support import namespace
from support.damage import DAMAGES
from support.lab import SYSTEM_BUNDLE, Site
from support.oauth import CODE, SCOPES, SIGNATURE, ChatGptOAuthServer, OAuthServer
from support.records import state_of
from support.user import wait_until

pytest_plugins = ["support.lab"]

CLAUDE = ["--agent", "claude"]
STATUS = "curl -s -o /dev/null -w '%{http_code} '"
CALL = (
    f"{STATUS} -H 'Authorization: Bearer corral-placeholder-LOGIN' -d hi https://api.anthropic.com"
)
STRANGER = CALL.replace("corral-placeholder-LOGIN", "a-strangers-token")


def grant(path=OAuthServer.path, **fields):
    url = f"https://{OAuthServer.host}{path}"
    return (
        f"curl -s --path-as-is -H 'Content-Type: application/json' -d '{json.dumps(fields)}' {url}"
    )


LOG_IN = grant(grant_type="authorization_code", code=CODE)
REFRESH = grant(grant_type="refresh_token", refresh_token="corral-placeholder-REFRESH")


def serve_api(lab, oauth, host="api.anthropic.com"):
    class Api(Site):
        def respond(self):
            self.reply(self.body, 200 if oauth.accepts(self.headers) else 401)

    oauth.api = lab.serve(host, handler=Api)
    return oauth


@pytest.fixture
def oauth(lab):
    return serve_api(lab, OAuthServer(lab))


def inside(person, script, flags=(), **options):
    return person.confined_sh(script, flags=[*CLAUDE, *flags], **options)


def stored(file):
    return json.loads(file.read_text())["claudeAiOauth"]


def holders_of_tokens(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if b"real-" in path.read_bytes()]


def test_the_hosts_login_works_and_no_token_enters(anyone, oauth):
    file = oauth.log_in(anyone)
    before = file.read_bytes()

    result = inside(anyone, f"{CALL}; {STRANGER}; cat ~/.claude/.credentials.json; env")

    assert result.stdout.startswith("200 403 ") and '"subscriptionType": "max"' in result.stdout
    assert "real-" not in result.stdout and holders_of_tokens(state_of(anyone)) == []
    assert oauth.grants == [] and file.read_bytes() == before


def test_an_expired_token_is_refreshed_and_stored_back(user, oauth):
    file = oauth.log_in(user, seconds=-1)

    assert inside(user, f"{CALL}; {CALL}").stdout == "200 200 "

    assert (oauth.grants, len(oauth.api.requests)) == (["refresh_token"], 2)
    login = stored(file)
    assert (login["accessToken"], login["refreshToken"]) == (oauth.access, oauth.refresh)
    assert login["expiresAt"] > 1000 * time.time() and login["subscriptionType"] == "max"
    assert "real-wiki" in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    assert os.listdir(file.parent) == [file.name] and not (user.home / ".claude.lock").exists()


@pytest.mark.parametrize("name, works", [("*.claude.com", True), ("plat*.claude.com", False)])
def test_a_refresh_judges_a_certificate_as_the_gateway_does(user, lab, oauth, name, works):
    """What the user trusts need not be a root, and a wildcard is a whole label."""
    certificate, key = lab.other_ca("unknown-ca").issue(name) if works else lab.ca.issue(name)
    oauth.server.context.load_cert_chain(certificate, key)
    with (lab.folder / SYSTEM_BUNDLE.name).open("a") as bundle:
        bundle.write(certificate.read_text())
    oauth.log_in(user, seconds=-1)

    inside(user, CALL)

    assert bool(oauth.grants) == works


def test_a_rejected_request_is_sent_again_but_cannot_force_refreshes(user, oauth):
    oauth.log_in(user)
    oauth.access = "revoked"
    body = os.urandom(300_000)
    user.write("body", body)
    shell = user.start_confined("sh", flags=CLAUDE)

    def call(command):
        print(f"{command}; echo", file=shell.stdin, flush=True)
        return shell.stdout.readline()

    assert call(CALL.replace("-d hi", "--data-binary @body")) == "200 \n"
    assert [request.body for request in oauth.api.requests] == [body, body]
    oauth.access = "revoked"
    assert call(f"{CALL}; sleep 2.1; {CALL}") == "401 401 \n"
    assert oauth.grants == ["refresh_token"]


def test_parallel_runs_share_one_refresh(user, oauth):
    file = oauth.log_in(user, seconds=-1)
    script = f"echo ready; read go; {CALL}"
    runs = [user.start_confined("sh", "-c", script, flags=CLAUDE) for _ in range(4)]
    oauth.while_refreshing = lambda: time.sleep(0.3)
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)

    assert [run.communicate(timeout=60)[0] for run in runs] == ["200 "] * 4
    assert oauth.grants == ["refresh_token"] and stored(file)["refreshToken"] == oauth.refresh


def test_it_waits_for_the_hosts_agent_and_takes_its_token(user, oauth):
    oauth.log_in(user, seconds=-1)
    lock = user.mkdir(user.home / ".claude/.oauth_refresh.lock")
    run = user.start_confined("sh", "-c", CALL, flags=CLAUDE)
    inode = f":{lock.parent.stat().st_ino} "
    wait_until(lambda: inode in open("/proc/locks").read())

    oauth.log_in(user)
    lock.rmdir()

    assert run.communicate(timeout=60)[0] == "200 " and oauth.grants == []


def test_a_run_that_is_killed_during_a_refresh_loses_no_token(user, oauth):
    file = oauth.log_in(user, seconds=-1)
    killed = threading.Event()
    oauth.while_refreshing = lambda: killed.wait(60)
    run = user.start_confined("sh", "-c", CALL, flags=CLAUDE)
    wait_until(lambda: oauth.grants)

    run.send_signal(signal.SIGKILL)
    run.wait()
    killed.set()

    wait_until(lambda: stored(file)["refreshToken"] == "real-refresh-2")


def test_a_token_that_could_not_be_stored_is_not_spent(user, oauth):
    oauth.log_in(user, seconds=-1).chmod(0o400)

    result = inside(user, CALL)

    assert (result.stdout, oauth.grants) == ("401 ", [])
    assert "cannot refresh the login of claude: cannot store a new token in" in result.stderr


def test_the_agents_own_refresh_is_answered_with_placeholders(user, oauth):
    oauth.log_in(user)

    answer = json.loads(inside(user, REFRESH).stdout)

    assert answer["access_token"] == "corral-placeholder-LOGIN" and oauth.grants == []


def test_logging_in_from_inside_keeps_the_tokens_outside(user, oauth):
    result = inside(user, f"{LOG_IN}; {CALL}")

    assert "corral-placeholder-LOGIN" in result.stdout and "real-" not in result.stdout
    assert result.stdout.endswith("200 ")
    assert holders_of_tokens(user.home) == ["claude.json"] and not (user.home / ".claude").exists()
    stand_in = json.loads(inside(user, "cat ~/.claude/.credentials.json").stdout)["claudeAiOauth"]
    assert stand_in["scopes"] == SCOPES

    oauth.access = "expired"
    again = inside(user, CALL)
    assert again.stdout == "200 " and "made in this project's sandbox" in again.stderr
    assert inside(user, CALL, cwd=user.mkdir(user.home / "other")).stdout == "401 "

    user.corral("clean", "--yes", check=True)
    assert holders_of_tokens(user.home) == []


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["cut", "garbage", "empty"])
def test_a_damaged_login_counts_as_none_and_can_be_made_again(user, oauth, damage):
    inside(user, LOG_IN, check=True)
    (file,) = state_of(user).glob("projects/*/logins/claude.json")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert inside(user, CALL).stdout == "401 "
    again = inside(user, f"{LOG_IN}; {CALL}").stdout
    assert again.endswith("200 ") and "real-" not in again


@pytest.mark.parametrize("held", ["login", "key"])
def test_a_run_with_a_credential_cannot_switch_to_another_account(user, oauth, held):
    if held == "login":
        oauth.log_in(user)
    disguised = grant("/v1//OAuth/%74oken/", grant_type="authorization_code", code=CODE)
    make_key = CALL + "/api/oauth/claude_cli/create_api_key"
    env = {"ANTHROPIC_API_KEY": "a-real-key"} if held == "key" else {}

    result = inside(user, f"{LOG_IN}; {disguised}; {make_key}", env=env)

    assert result.stdout.count("access_denied") == 2 and result.stdout.endswith("403 ")
    assert oauth.server.requests == oauth.api.requests == []


def test_an_ended_login_can_be_replaced_until_the_user_logs_in_again(user, oauth):
    file = oauth.log_in(user, seconds=-1)
    before = file.read_bytes()
    oauth.refresh = "revoked"

    result = inside(user, f"{CALL}; {REFRESH}; {LOG_IN} >/dev/null; {CALL}")

    assert result.stdout.startswith('401 {"error":"invalid_grant"') and result.stdout.endswith(
        "200 "
    )
    assert "it has ended, so log in again" in result.stderr and file.read_bytes() == before
    assert inside(user, CALL).stdout == "200 "
    oauth.log_in(user)
    assert inside(user, CALL).stdout == "200 "


def test_a_refresh_that_is_refused_for_its_own_fault_does_not_end_the_login(user, oauth):
    oauth.log_in(user, seconds=-1)
    oauth.answer = lambda path, body: (400, {"error": "invalid_request"})

    result = inside(user, f"{CALL}; {LOG_IN}")

    assert "the server answered invalid_request" in result.stderr
    assert result.stdout.startswith("401 ") and "logged in already" in result.stdout


def test_a_client_that_waits_for_leave_to_send_its_grant_gets_it(user, oauth):
    patient = f"{LOG_IN} -i -H 'Expect: 100-continue' --expect100-timeout 60 --max-time 10"
    answer = inside(user, patient).stdout
    assert answer.startswith("HTTP/1.1 100 Continue") and "corral-placeholder-LOGIN" in answer


def test_a_granted_folder_does_not_show_the_login(user, oauth):
    file = oauth.log_in(user, seconds=-1)
    inode = file.stat().st_ino
    show = "cat ~/.claude/.credentials.json || echo $CLAUDE_CODE_OAUTH_TOKEN"

    folder = inside(user, f"{CALL}; {show}", ["--rw", "~/.claude"])
    named = inside(user, show, ["--quiet", "--ro", "~/.claude/.credentials.json"])

    assert folder.stdout == "200 corral-placeholder-LOGIN\n" and file.stat().st_ino == inode
    assert "real-access" in named.stdout and "real tokens are inside" in named.stderr


@pytest.mark.parametrize("grant", ["--ro", "--rw", "by an earlier run"])
def test_a_refresh_makes_no_uncovered_file_where_a_link_leads(user, oauth, grant):
    oauth.file = "dotfiles/claude/.credentials.json"
    file = oauth.log_in(user, seconds=-1)
    user.link(user.home / ".claude", "dotfiles/claude")
    inode = file.stat().st_ino
    flags = [grant, "~/dotfiles"] if grant.startswith("--") else []
    if not flags:
        user.confined("true", flags=["--rw", "~/dotfiles"], check=True)

    assert inside(user, f"{CALL}; cat {file}", flags).stdout.startswith("200 ")

    assert file.stat().st_ino == inode and stored(file)["refreshToken"] == oauth.refresh


def test_a_moved_folder_in_the_project_is_refreshed_in_place(user, oauth):
    oauth.file = user.project / "config/.credentials.json"
    file = oauth.log_in(user, seconds=-1)
    inode = file.stat().st_ino

    result = inside(user, f"{CALL}; cat {file}", env={"CLAUDE_CONFIG_DIR": str(file.parent)})

    assert result.stdout == "200 " and file.stat().st_ino == inode
    assert stored(file)["refreshToken"] == oauth.refresh


def test_a_login_made_on_the_host_during_a_run_is_covered(user, oauth):
    user.mkdir(user.home / ".claude")
    file = user.home / oauth.file
    script = f"echo ready; read go; while cat {file} >/dev/null; do sleep 0.05; done; echo covered"
    run = user.start_confined("sh", "-c", script, flags=[*CLAUDE, "--ro", "~/.claude"])
    run.stdout.readline()

    oauth.log_in(user)

    assert run.communicate("\n", timeout=60)[0] == "covered\n"


def test_a_grant_that_could_plant_a_login_is_pointed_out(user, oauth):
    user.mkdir(user.home / ".claude")
    warning = "log the host's claude in to any account"

    assert warning in inside(user, "true", ["--quiet", "--rw", "~/.claude"]).stderr
    assert warning not in inside(user, "true", ["--ro", "~/.claude"]).stderr
    oauth.log_in(user)
    assert warning not in inside(user, "true", ["--rw", "~/.claude"]).stderr


def test_a_chatgpt_login_in_a_moved_folder(user, lab):
    oauth = serve_api(lab, ChatGptOAuthServer(lab), "chatgpt.com")
    oauth.file = "elsewhere/auth.json"
    file = oauth.log_in(user, seconds=-1)
    script = CALL.replace("api.anthropic.com", "chatgpt.com") + "; cat ~/.codex/auth.json"

    result = user.confined_sh(
        script, flags=["--agent", "codex"], env={"CODEX_HOME": str(file.parent)}
    )

    assert result.stdout.startswith("200 ") and "account-1" in result.stdout
    assert SIGNATURE not in result.stdout and "real-" not in result.stdout
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == oauth.refresh


SECURITY = r"""#!/usr/bin/python3
import pathlib, re, sys
words = sys.argv[1:]
if words == ["-i"]:
    found = re.findall(r"'((?:\\.|[^'])*)'|(\S+)", input()[:4095])
    words = [re.sub(r"\\(.)", r"\1", quoted or plain) for quoted, plain in found]
value = lambda flag: words[words.index(flag) + 1]
item = pathlib.Path({folder!r}, value("-s"))
if words[0] == "find-generic-password":
    data = item.read_bytes()
    print(data.decode() if data.isascii() else data.hex())
else:
    assert sys.argv[1:] == ["-i"] and "-U" in words
    item.write_text(value("-w"))
"""


@pytest.mark.parametrize("size", [3000, 5000])
def test_the_keychain_through_a_stand_in_for_its_program(user, oauth, size):
    if not namespace.IS_ROOT:
        pytest.skip("only root can add a program to /usr/bin, with an overlay")
    oauth.file = "keychain/Claude Code-credentials"
    item = oauth.log_in(user, seconds=-1)
    other = 'it\'s \\ "\u00e9"'.ljust(size, "x")
    before = json.dumps({**json.loads(item.read_text()), "other": other}, ensure_ascii=False)
    item.write_text(before)
    added = user.write(
        user.folder / "bin/security", SECURITY.format(folder=str(item.parent)), 0o755
    )
    namespace.mount("overlay", "/usr/bin", "overlay", options=f"lowerdir={added.parent}:/usr/bin")
    try:
        result = inside(user, CALL)
    finally:
        namespace.unmount("/usr/bin")

    # No item goes on a command line, and one that cannot be stored keeps a token that works.
    assert stored(item)["refreshToken"] == oauth.refresh
    assert json.loads(item.read_text())["other"] == other
    if size > 4000:
        assert item.read_text() == before and "once on the host" in result.stderr
        return
    assert result.stdout == "200 " and item.read_text() != before
