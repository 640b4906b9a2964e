"""Mock company endpoints: a gateway, Bedrock, Vertex AI and their token servers."""

import base64
import hashlib
import hmac
import json
import re
import struct
import urllib.parse
import zlib

from support.lab import Site
from support.model_apis import AnthropicApi, GeminiApi, ResponsesApi

AWS_ID, AWS_SECRET, AWS_SESSION = "AKIADUMMYDUMMYDUMMY1", "dummy/aws+secret-key", "dummy+session/="
GOOGLE_REFRESH, CLOUD_TOKEN = "dummy-google-refresh-token", "dummy-cloud-access-token"


def is_signed(request, service="bedrock", session=None):
    """Checks Signature Version 4 as AWS documents it, against the body that arrived."""
    found = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={AWS_ID}/(\d+/[\w-]+/{service}/aws4_request), ?"
        r"SignedHeaders=([^,]+), ?Signature=(\w+)",
        request.headers["Authorization"] or "",
    )
    if not found or request.headers["X-Amz-Security-Token"] != session:
        return False
    scope, names, signature = found.groups()
    path, _, query = request.path.partition("?")
    pairs = urllib.parse.parse_qsl(query, keep_blank_values=True)
    encoded = sorted(tuple(urllib.parse.quote(part, safe="") for part in pair) for pair in pairs)
    headers = "".join(
        f"{name}:{' '.join(request.headers[name].split())}\n" for name in names.split(";")
    )
    canonical = [request.method, urllib.parse.quote(path), "&".join(map("=".join, encoded))]
    canonical += [headers, names, hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{AWS_SECRET}".encode()
    text = f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}"
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return "host" in names.split(";") and key.hex() == signature


def aws_event(event):
    """One message of application/vnd.amazon.eventstream."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    message = struct.pack("!II", len(head) + len(body) + 16, len(head))
    message += struct.pack("!I", zlib.crc32(message)) + head + body
    return message + struct.pack("!I", zlib.crc32(message))


class Endpoint:
    """A model at any host and path, which has the agent run `command` if `accepts` a request."""

    def __init__(self, lab, *hosts, command="true", accepts=lambda request: True, **options):
        self.outputs, self.completions = [], []
        endpoint = self

        class Handler(Site):
            def respond(self):
                path = self.path.partition("?")[0]
                kinds = (kind for ending, kind in MODELS.items() if path.endswith(ending))
                kind = next(kinds, None)
                if self.headers["Upgrade"] or not kind:
                    return self.reply("{}", 426 if kind else 404)
                request = next(each for each in self.server.requests if each.body is self.body)
                if not accepts(request):
                    return self.reply('{"error": {"type": "authentication_error"}}', 401)
                endpoint.completions.append(request)
                model = kind.__new__(kind)
                model.command, model.server = command, self.server
                model.outputs, model.asked = endpoint.outputs, endpoint.completions
                events = model.events({"model": "mock", **json.loads(self.body)})
                if path.endswith("-response-stream"):
                    stream = b"".join(map(aws_event, events))
                    return self.reply(stream, Content_Type="application/vnd.amazon.eventstream")
                self.reply("".join(map(model.frame, events)), Content_Type="text/event-stream")

        self.server = lab.serve(*hosts, handler=Handler, **options)


MODELS = {
    "/messages": AnthropicApi,
    ":streamRawPredict": AnthropicApi,
    "/invoke-with-response-stream": AnthropicApi,
    "/responses": ResponsesApi,
    ":streamGenerateContent": GeminiApi,
}


def serve_tokens(lab, host, accepts, **options):
    """An OAuth token endpoint. `accepts` is given the form."""

    class Handler(Site):
        def respond(self):
            if not accepts(dict(urllib.parse.parse_qsl(self.body.decode()))):
                return self.reply('{"error": "invalid_grant"}', 400)
            answer = {"access_token": CLOUD_TOKEN, "expires_in": 3600, "token_type": "Bearer"}
            self.reply(json.dumps(answer), Content_Type="application/json")

    return lab.serve(host, handler=Handler, **options)
