"""A mock OAuth server. A refresh token works once, and using it again ends the whole login."""

import base64
import json
import threading
import time
import urllib.parse

from support.lab import PUBLIC_6, Site

CODE = "code-from-the-browser"
SCOPES = ["user:inference", "user:profile"]
SIGNATURE = "real-signature"


def jwt(claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256", "typ": "JWT"}, claims))
    encoded = [base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, SIGNATURE + "00"])


class OAuthServer:
    """For Claude Code. Every real token holds "real-"."""

    host, path = "platform.claude.com", "/v1/oauth/token"
    file = ".claude/.credentials.json"

    def __init__(self, lab):
        self.count = 0
        self.access = self.refresh = None
        self.grants = []
        self.while_refreshing = lambda: None
        self.lock = threading.Lock()
        oauth = self

        class Handler(Site):
            def respond(self):
                status, answer = oauth.answer(self.path, self.body.decode())
                self.reply(json.dumps(answer), status, Content_Type="application/json")

        self.server = lab.serve(self.host, handler=Handler, address=PUBLIC_6)

    def issue(self, seconds=3600):
        self.count += 1
        self.access = self.access_token(seconds) if seconds > 0 else None
        self.refresh = f"real-refresh-{self.count}"
        return {
            "access_token": self.access or self.access_token(seconds),
            "refresh_token": self.refresh,
            "expires_in": seconds,
            "scope": " ".join(SCOPES),
        }

    def access_token(self, seconds):
        return f"real-access-{self.count}"

    def answer(self, path, body):
        if path != self.path:
            return 404, {}
        fields = json.loads(body) if body.startswith("{") else dict(urllib.parse.parse_qsl(body))
        self.grants.append(fields["grant_type"])
        self.while_refreshing()
        with self.lock:
            if fields.get("code") == CODE or fields.get("refresh_token", "") == self.refresh:
                return 200, self.issue()
            if "refresh_token" in fields:
                self.access = self.refresh = None
            return 400, {"error": "invalid_grant"}

    def accepts(self, headers):
        return self.access is not None and headers["Authorization"] == f"Bearer {self.access}"

    def stored_form(self, tokens):
        login = {
            "accessToken": tokens["access_token"],
            "refreshToken": tokens["refresh_token"],
            "expiresAt": int(1000 * (time.time() + tokens["expires_in"])),
            "scopes": SCOPES,
            "subscriptionType": "max",
        }
        return {"claudeAiOauth": login, "mcpOAuth": {"wiki": {"accessToken": "real-wiki"}}}

    def log_in(self, person, seconds=3600):
        """As the agent on the host does. Returns the file."""
        stored = json.dumps(self.stored_form(self.issue(seconds)))
        return person.write(person.home / self.file, stored, mode=0o600)


class ChatGptOAuthServer(OAuthServer):
    """For Codex, whose tokens are JWTs, and which can log in by device code."""

    host, path = "auth.openai.com", "/oauth/token"
    file = ".codex/auth.json"
    account = {"chatgpt_account_id": "account-1", "chatgpt_plan_type": "pro"}

    def access_token(self, seconds):
        return jwt({"exp": int(time.time()) + seconds, "number": self.count})

    def issue(self, seconds=3600):
        claims = {"email": "user@example.com", "https://api.openai.com/auth": self.account}
        return {**super().issue(seconds), "id_token": jwt(claims)}

    def answer(self, path, body):
        if path.endswith("/deviceauth/usercode"):
            return 200, {"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "1"}
        if path.endswith("/deviceauth/token"):
            return 200, {"authorization_code": CODE, "code_challenge": "a", "code_verifier": "b"}
        return super().answer(path, body)

    def stored_form(self, tokens):
        kept = {name: tokens[name] for name in ("id_token", "access_token", "refresh_token")}
        return {
            "auth_mode": "chatgpt",
            "OPENAI_API_KEY": None,
            "tokens": {**kept, "account_id": "account-1"},
            "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
