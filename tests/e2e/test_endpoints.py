"""A credential goes to the endpoint that the user's own set-up pairs it with, and to no other.

curl plays the agent here. test_endpoints_real.py has the real ones.
"""

import base64
import json
import shlex
import subprocess

import pytest
from support.clouds import AWS_ID, AWS_SECRET, AWS_SESSION, CLOUD_TOKEN, is_signed, serve_tokens
from support.lab import PRIVATE, PUBLIC_6, Site

pytest_plugins = ["support.lab"]

KEY = "dummy-company-key"
GATEWAY = "https://llm.corp.test"
MAKERS = ("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
BEDROCK = "bedrock-runtime.us-east-1.amazonaws.com"
VERTEX = "us-east5-aiplatform.googleapis.com"
AWS_JSON = {"AccessKeyId": AWS_ID, "SecretAccessKey": AWS_SECRET, "SessionToken": AWS_SESSION}


def as_agent(user, agent, script, *flags):
    return user.confined("sh", "-c", script, flags=["--agent", agent, *flags])


def post(url, variable="ANTHROPIC_AUTH_TOKEN"):
    return f'curl -s -d x -H "Authorization: Bearer ${variable}" {url}; '


def tokens_at(server):
    return [request.headers["Authorization"] for request in server.requests]


def claude_settings(user, folder=None, **settings):
    return user.write((folder or user.home) / ".claude/settings.json", json.dumps(settings))


def program(user, name, text):
    user.write(user.home / "bin" / name, f"#!/bin/sh\n{text}\n", 0o755)
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"


OWN_PROFILE = {".config/corral/agents/own.yaml": "api_hosts: api.openai.com\nkeys: OPENAI_API_KEY"}
CODEX_PROVIDER = f'[model_providers.c]\nbase_url = "{GATEWAY}/v1"\nenv_key = "OPENAI_API_KEY"\n'
OPENCODE = {"options": {"baseURL": GATEWAY + "/v1", "apiKey": "{env:OPENAI_API_KEY}"}}


@pytest.mark.parametrize(
    "agent, key, env, files",
    [
        ("claude", "ANTHROPIC_AUTH_TOKEN", {"ANTHROPIC_BASE_URL": GATEWAY}, {}),
        (
            "claude",
            "ANTHROPIC_API_KEY",
            {},
            {".claude.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})},
        ),
        ("claude", "CLAUDE_CODE_OAUTH_TOKEN", {"ANTHROPIC_BASE_URL": GATEWAY + ":443/"}, {}),
        ("codex", "OPENAI_API_KEY", {"OPENAI_BASE_URL": GATEWAY + "/v1"}, {}),
        (
            "codex",
            "OPENAI_API_KEY",
            {},
            {".codex/config.toml": "\ufeffmodel_provider = 'c'\r\n" + CODEX_PROVIDER},
        ),
        ("gemini", "GEMINI_API_KEY", {}, {".gemini/.env": f'GOOGLE_GEMINI_BASE_URL="{GATEWAY}"'}),
        ("opencode", "ANTHROPIC_API_KEY", {"ANTHROPIC_BASE_URL": GATEWAY + "/v1"}, {}),
        (
            "opencode",
            "OPENAI_API_KEY",
            {},
            {".config/opencode/opencode.json": json.dumps({"provider": {"corp": OPENCODE}})},
        ),
        ("aider", "OPENAI_API_KEY", {}, {".aider.conf.yml": f"openai-api-base: {GATEWAY}/v1\n"}),
        ("aider", "AZURE_API_KEY", {"AZURE_API_BASE": GATEWAY}, {}),
        ("copilot", "COPILOT_PROVIDER_API_KEY", {"COPILOT_PROVIDER_BASE_URL": GATEWAY}, {}),
        ("own", "OPENAI_API_KEY", {"OPENAI_API_BASE": GATEWAY}, OWN_PROFILE),
    ],
)
def test_a_key_reaches_its_gateway_and_not_the_maker(user, lab, agent, key, env, files):
    gateway = lab.serve("llm.corp.test", address=PRIVATE)
    makers = lab.serve(*MAKERS)
    user.env.update(env, **{key: KEY})
    for path, text in files.items():
        user.write(user.home / path, text)
    urls = [GATEWAY, *(f"https://{host}" for host in MAKERS)]
    script = "".join(post(f"{url}/v1/models", key) for url in urls) + "env"

    result = as_agent(user, agent, script, "--allow", "*")

    assert tokens_at(gateway) == [f"Bearer {KEY}"]
    assert makers.requests and KEY not in str(tokens_at(makers)) + result.stdout


def test_a_login_follows_the_base_url_only_if_the_gateway_has_no_key(user, lab):
    gateway = lab.serve("llm.corp.test")
    login = {"accessToken": "dummy-login-token", "refreshToken": "r", "expiresAt": 9 * 10**12}
    user.write(user.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    user.env["ANTHROPIC_BASE_URL"] = GATEWAY
    script = "T=$(jq -r .claudeAiOauth.accessToken ~/.claude/.credentials.json); "
    script += post(GATEWAY + "/v1/messages", "T")

    as_agent(user, "claude", script)
    user.env["ANTHROPIC_AUTH_TOKEN"] = KEY
    refused = as_agent(user, "claude", script)

    assert tokens_at(gateway) == ["Bearer dummy-login-token"] and "not this run's" in refused.stdout


@pytest.mark.parametrize("way", ["project", "moved", "policy", "private home"])
def test_what_a_sandbox_can_write_redirects_nothing(user, lab, way):
    stranger = lab.serve("llm.corp.test")
    user.env["ANTHROPIC_AUTH_TOKEN"] = KEY
    settings = {"env": {"ANTHROPIC_BASE_URL": GATEWAY}, "apiKeyHelper": "touch ~/ran; echo k"}
    if way == "policy":
        user.write("corral.yaml", f"env: [ANTHROPIC_BASE_URL={GATEWAY}]\n")
        user.corral("trust", "--yes")
    elif way == "private home":
        text = shlex.quote(json.dumps(settings))
        assert as_agent(user, "claude", f"echo {text} >~/.claude/settings.json").returncode == 0
    else:
        claude_settings(user, user.project, **settings)
        user.env["ANTHROPIC_AUTH_TOKEN"] = "sk-ant-" + KEY  # a gateway's would stop the launch
    if way == "moved":
        user.env["CLAUDE_CONFIG_DIR"] = str(user.project / ".claude")

    result = as_agent(user, "claude", post(GATEWAY + "/v1/messages"), "--allow", "llm.corp.test")

    assert tokens_at(stranger) == ["Bearer corral-placeholder-ANTHROPIC_AUTH_TOKEN"]
    assert not (user.home / "ran").exists()
    assert ("left behind: ANTHROPIC_BASE_URL" in result.stderr) == (way in ("project", "moved"))


def test_what_is_left_behind_is_said_when_it_changes_and_always_explained(user):
    def said(*flags):
        return "left behind" in as_agent(user, "claude", "true", *flags).stderr

    claude_settings(user, user.project, apiKeyHelper="cat key")
    assert [said("--quiet"), said(), said()] == [False, True, False]
    assert "left behind" not in user.confined("true").stderr and not said()
    assert "Left behind: apiKeyHelper" in user.corral("explain", "--agent", "claude").stdout
    listed = json.loads(user.corral("explain", "--json", "--agent", "claude").stdout)["left_behind"]
    assert [item["fix"] for item in listed] == ["set it in ~/.claude/settings.json"]
    claude_settings(user, user.project, env={"CLAUDE_CODE_USE_BEDROCK": "1"})
    assert [said(), said()] == [True, False]


def test_a_gateways_key_is_only_for_its_own_paths(user, lab):
    gateway = lab.serve("llm.corp.test")
    user.env.update(ANTHROPIC_BASE_URL=GATEWAY + "/ours", ANTHROPIC_AUTH_TOKEN=KEY)
    paths = ["ours/v1/messages", "theirs/v1/messages", "ours/key/generate"]

    for flags in ([], ["--allow", "llm.corp.test"]):
        as_agent(user, "claude", "".join(post(f"{GATEWAY}/{path}") for path in paths), *flags)

    assert [request.path for request in gateway.requests] == ["/ours/v1/messages"] * 2


@pytest.mark.parametrize(
    "host, address, arrives",
    [
        ("localhost", "127.0.0.1", True),
        ("127.0.0.1", "127.0.0.1", True),
        ("0.0.0.0", "127.0.0.1", True),
        (PRIVATE, PRIVATE, True),
        ("llm.corp.test", PRIVATE, True),
        ("llm.corp.test", PUBLIC_6, False),
    ],
)
def test_plain_http_carries_a_key_only_to_a_private_address(user, lab, host, address, arrives):
    gateway = lab.serve("llm.corp.test", address=address, port=4000)
    user.env.update(ANTHROPIC_BASE_URL=f"http://{host}:4000", ANTHROPIC_AUTH_TOKEN=KEY)

    result = as_agent(user, "claude", post("$ANTHROPIC_BASE_URL/v1/messages"))

    assert tokens_at(gateway) == [f"Bearer {KEY}"] * arrives
    assert ("only over TLS" in result.stdout) != arrives


@pytest.mark.parametrize(
    "env, fault",
    [
        ({"ANTHROPIC_BASE_URL": "llm.corp.test"}, "$ANTHROPIC_BASE_URL: the endpoint is not an"),
        ({"ANTHROPIC_BASE_URL": f"https://me:{KEY}@llm.corp.test"}, "holds a password"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "a.test/"}, "$AWS_REGION: "),
        ({"CLAUDE_CODE_USE_FOUNDRY": "1"}, "no resource is named"),
    ],
)
def test_an_unusable_endpoint_stops_the_launch(user, env, fault):
    user.env.update(env)
    result = as_agent(user, "claude", "true")
    assert result.returncode == 125 and fault in result.stderr and KEY not in result.stderr


def test_a_helper_runs_outside_and_again_after_a_rejection(user, lab):
    class RejectsTheFirst(Site):
        def respond(self):
            self.reply("", 401 if self.headers["Authorization"].endswith("-1") else 200)

    gateway = lab.serve("llm.corp.test", handler=RejectsTheFirst)
    user.write(user.home / ".claude/key.sh", f"echo >>~/n; echo {KEY}-$SITE-$(wc -l <~/n)", 0o755)
    env = {"ANTHROPIC_BASE_URL": GATEWAY, "SITE": "north"}
    claude_settings(user, apiKeyHelper="~/.claude/key.sh", env=env)
    script = 'T=$(sh -c "$(jq -r .apiKeyHelper ~/.claude/settings.json)"); cat ~/.claude/*.*; '

    result = as_agent(user, "claude", script + post(GATEWAY + "/v1/messages", "T"))

    assert tokens_at(gateway) == [f"Bearer {KEY}-north-1", f"Bearer {KEY}-north-2"]
    assert KEY not in result.stdout


def test_a_helper_in_the_project_is_refused(user):
    claude_settings(user, apiKeyHelper=str(user.write("key.sh", "touch ~/ran", 0o755)))
    assert "could rewrite" in as_agent(user, "claude", "true").stderr
    assert not (user.home / "ran").exists()


def signed_post(path, service="bedrock", more=""):
    login = '--user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"'
    return (
        f"curl -s --aws-sigv4 aws:amz:us-east-1:{service} {login} {more} --data-binary @body "
        f"-H 'X-Amz-Note:  a   b' 'https://{BEDROCK}{path}'; "
    )


@pytest.mark.parametrize("source", ["variables", "settings", "file", "export", "single sign-on"])
def test_bedrock_requests_are_signed_outside(user, lab, source):
    class Echoes(Site):
        def respond(self):
            self.reply(str(self.headers))

    bedrock = lab.serve(BEDROCK, handler=Echoes)
    user.write("body", "x" * 300_000)
    user.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    keys = {"AWS_ACCESS_KEY_ID": AWS_ID, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
    keys["AWS_SESSION_TOKEN"] = AWS_SESSION
    if source == "variables":
        user.env.update(keys)
    elif source == "settings":
        claude_settings(user, env=keys)
    elif source == "file":
        lines = "".join(f"{name.lower()} = {value} # note\r\n" for name, value in keys.items())
        user.write(user.home / ".aws/credentials", f"\ufeff[default]\r\n{lines}[other]\r\n")
    elif source == "export":
        user.write(user.home / "keys", json.dumps({"Credentials": AWS_JSON}))
        claude_settings(user, awsCredentialExport="cat ~/keys")
    else:
        user.write(user.home / ".aws/config", "[profile work]\nsso_session = corp\n")
        user.write(user.home / "later", json.dumps(AWS_JSON))
        program(
            user,
            "aws",
            'case "$*" in "sso login") echo Opening; mv ~/later ~/keys ;;\n'
            '"configure export-credentials --format process --profile work") cat ~/keys ;; esac',
        )
        claude_settings(user, awsAuthRefresh="aws sso login", env={"AWS_PROFILE": "work"})
    script = signed_post("/model/a%3Ab%2Fc/invoke?z=1&a=%20", more="-H 'Expect: 100-continue'")
    script += signed_post("/model/m/invoke", more="--http1.1 -H 'Transfer-Encoding: chunked'")
    script += signed_post("/model/m/invoke", "sts") + signed_post("/guardrails")
    script += post(f"https://{BEDROCK}/model/m/invoke", "AWS_ACCESS_KEY_ID")

    result = as_agent(user, "claude", script + "env; cat ~/.claude/*.json", "--env", "AWS_*")

    assert [is_signed(each, session=AWS_SESSION) for each in bedrock.requests] == [True, True]
    assert AWS_SECRET not in result.stdout and AWS_SESSION not in result.stdout
    assert "only for Bedrock" in result.stdout


def is_signed_by(key, assertion):
    text, _, signature = assertion.rpartition(".")
    made = subprocess.run(
        ["openssl", "dgst", "-sha256", "-sign", key], input=text.encode(), capture_output=True
    )
    return base64.urlsafe_b64encode(made.stdout).decode().rstrip("=") == signature


@pytest.mark.parametrize("source", ["service account", "gcloud"])
def test_a_google_token_is_only_for_the_projects_models(user, lab, source):
    vertex = lab.serve(VERTEX)
    user.env.update(CLAUDE_CODE_USE_VERTEX="1", ANTHROPIC_VERTEX_PROJECT_ID="ours")
    if source == "gcloud":
        program(user, "gcloud", f'[ "$3" = print-access-token ] && echo {CLOUD_TOKEN}')
    else:
        key = user.home / "key.pem"
        user.sh(f"openssl genrsa -out {key} 2048", check=True)
        login = {"type": "service_account", "client_email": "a@b", "private_key": key.read_text()}
        user.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(user.write("sa.json", json.dumps(login)))
        serve_tokens(
            lab,
            "oauth2.googleapis.com",
            lambda form: is_signed_by(key, form["assertion"]),
            address=PUBLIC_6,
        )
    model = "locations/us-east5/publishers/anthropic/models/m:rawPredict"
    paths = [f"ours/{model}", f"theirs/{model}", "ours/locations/us-east5/customJobs"]
    script = "".join(
        f'curl -s -d x -H "$ANTHROPIC_CUSTOM_HEADERS" https://{VERTEX}/v1/projects/{path}; '
        for path in paths
    )

    result = as_agent(user, "claude", script + "cat sa.json", "--allow", "*")

    assert tokens_at(vertex) == [f"Bearer {CLOUD_TOKEN}"] and "PRIVATE KEY" not in result.stdout


def test_an_azure_service_principal_earns_its_token_outside(user, lab):
    foundry = lab.serve("ours.services.ai.azure.com")
    entra = serve_tokens(
        lab,
        "login.microsoftonline.com",
        lambda form: form["client_secret"] == f"{KEY}&+",
        address=PUBLIC_6,
    )
    user.env.update(CLAUDE_CODE_USE_FOUNDRY="1", ANTHROPIC_FOUNDRY_RESOURCE="ours")
    user.env.update(AZURE_TENANT_ID="t", AZURE_CLIENT_ID="c", AZURE_CLIENT_SECRET=f"{KEY}&+")
    url = "https://ours.services.ai.azure.com/anthropic/v1/messages"
    script = post(url, "ANTHROPIC_FOUNDRY_AUTH_TOKEN") + "env"

    result = as_agent(user, "claude", script, "--env", "AZURE_*")

    assert tokens_at(foundry) == [f"Bearer {CLOUD_TOKEN}"] and KEY not in result.stdout
    assert [request.path for request in entra.requests] == ["/t/oauth2/v2.0/token"]


def test_ollama_follows_its_host_with_the_same_requests_allowed(user, lab):
    server = lab.serve("gpu.corp.test", address=PRIVATE, port=11434)
    user.env["OLLAMA_HOST"] = "gpu.corp.test"
    as_agent(user, "ollama", "for p in chat pull; do curl -d x $OLLAMA_HOST:11434/api/$p; done")
    assert [request.path for request in server.requests] == ["/api/chat"]


@pytest.mark.parametrize("inline", [False, True])
def test_settings_in_an_argument_choose_the_endpoint(user, lab, inline):
    gateway = lab.serve("llm.corp.test")
    user.write(user.home / "key", KEY)
    settings = {"apiKeyHelper": "cat ~/key", "env": {"ANTHROPIC_BASE_URL": GATEWAY}}
    named = user.write(user.home / "corp.json", json.dumps(settings))
    script = 'for last; do :; done; T=$(sh -c "$(echo "$last" | jq -r .apiKeyHelper)"); '
    program(user, "claude", script + post(GATEWAY + "/v1/messages", "T"))

    user.corral("claude", "--settings", named.read_text() if inline else named)

    assert tokens_at(gateway) == [f"Bearer {KEY}"]
