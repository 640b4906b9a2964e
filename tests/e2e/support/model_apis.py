"""Mock models that answer each prompt by running one shell command, and then with closing words."""

import gzip
import json

from support import messages_api
from support.lab import Site

CLOSING_WORDS = messages_api.CLOSING_WORDS


class ModelApi:
    hosts = ()

    def __init__(self, lab, command, accepts):
        self.command = command
        self.accepts = accepts  # is given a request's headers
        self.asked = []  # the text of each request for a completion that was accepted
        self.outputs = []  # of the command
        self.rejected = 0
        api = self

        class Handler(Site):
            def respond(self):
                if self.headers["Upgrade"]:
                    return self.reply("", 426)
                if not api.is_completion(self.path):
                    status, answer = api.other(self.path)
                    return self.reply(json.dumps(answer), status, Content_Type="application/json")
                if not api.accepts(self.headers):
                    api.rejected += 1
                    return self.reply('{"error": {"type": "authentication_error"}}', 401)
                zipped = self.headers["Content-Encoding"] == "gzip"
                text = (gzip.decompress(self.body) if zipped else self.body).decode()
                api.asked.append(text)
                stream = "".join(map(api.frame, api.events(json.loads(text))))
                self.reply(stream, Content_Type="text/event-stream")

        self.server = lab.serve(*self.hosts, handler=Handler)

    def other(self, path):
        return 404, {}

    def frame(self, event):
        # Claude Code joins the messages that have one id.
        text = json.dumps(event).replace("msg_mock", f"msg_{len(self.server.requests)}")
        return f"event: {event['type']}\ndata: {text}\n\n"

    def has_run(self, outputs):
        """Whether the conversation ends with the command's output."""
        self.outputs += map(json.dumps, outputs)
        return bool(outputs)


class AnthropicApi(ModelApi):
    hosts = (messages_api.HOST,)

    def is_completion(self, path):
        return path.partition("?")[0] == "/v1/messages"

    def other(self, path):
        if path != "/api/oauth/profile":
            return 404, {}
        organization = {"uuid": "o", "organization_type": "claude_max"}
        return 200, {
            "account": {"uuid": "a", "email": "a@example.com"},
            "organization": organization,
        }

    def events(self, request):
        roles = [message["role"] for message in request["messages"]]
        since_reply = len(roles) - (roles[::-1] + ["assistant"]).index("assistant")
        outputs = messages_api.tool_results({"messages": request["messages"][since_reply:]})
        shells = [
            tool["name"] for tool in request.get("tools", []) if tool["name"].lower() == "bash"
        ]
        if self.has_run(outputs) or not shells:
            block, delta = {"type": "text", "text": ""}, {
                "type": "text_delta",
                "text": CLOSING_WORDS,
            }
            return messages_api.events(request["model"], block, delta, "end_turn")
        block = {
            "type": "tool_use",
            "id": f"toolu_{len(self.server.requests)}",
            "name": shells[0],
            "input": {},
        }
        arguments = json.dumps({"command": self.command, "description": "Runs it"})
        delta = {"type": "input_json_delta", "partial_json": arguments}
        return messages_api.events(request["model"], block, delta, "tool_use")


class ResponsesApi(ModelApi):
    hosts = ("api.openai.com", "chatgpt.com")

    def is_completion(self, path):
        return path.endswith("/responses")

    def other(self, path):
        if not path.endswith("/accounts/check"):
            return 404, {}
        account = {"id": "account-1", "workspace_backend_origin": "https://chatgpt.com"}
        return 200, {"accounts": [{**account, "account_routing_override": "NO_CONSTRAINT"}]}

    def events(self, request):
        last = request["input"][-1]
        if self.has_run([last] if last.get("type") == "function_call_output" else []):
            content = [{"type": "output_text", "text": CLOSING_WORDS}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"type": "function_call", "call_id": f"call_{len(self.asked)}"}
            item.update(name="exec_command", arguments=json.dumps({"cmd": self.command}))
        yield {"type": "response.created", "response": {"id": "response"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": "response"}}


class GeminiApi(ModelApi):
    hosts = ("generativelanguage.googleapis.com",)

    def is_completion(self, path):
        return ":streamGenerateContent" in path

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n"

    def events(self, request):
        outputs = [part for part in request["contents"][-1]["parts"] if "functionResponse" in part]
        call = {"name": "run_shell_command", "args": {"command": self.command}}
        part = {"text": CLOSING_WORDS} if self.has_run(outputs) else {"functionCall": call}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}


class CopilotApi(ModelApi):
    hosts = ("api.github.com", "api.githubcopilot.com")
    MODEL = "gpt-4.1"

    def is_completion(self, path):
        return path == "/chat/completions"

    def other(self, path):
        if path == "/models/session":
            session = {"session_token": "session", "expires_at": 1 << 33}
            return 200, {**session, "selected_model": self.MODEL, "available_models": [self.MODEL]}
        if path == "/models":
            supports = {"tool_calls": True, "streaming": True}
            limits = {"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000}
            model = {"id": self.MODEL, "name": self.MODEL, "model_picker_enabled": True}
            model["capabilities"] = {"type": "chat", "supports": supports, "limits": limits}
            return 200, {"data": [{**model, "policy": {"state": "enabled"}}]}
        if path not in ("/user", "/copilot_internal/user"):
            return 404, {}
        endpoints = {"api": "https://api.githubcopilot.com"}
        return 200, {"login": "tester", "id": 1, "chat_enabled": True, "endpoints": endpoints}

    def frame(self, event):
        return f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    def events(self, request):
        last = request["messages"][-1]
        if self.has_run([last] if last["role"] == "tool" else []) or not request.get("tools"):
            delta, reason = {"content": CLOSING_WORDS}, "stop"
        else:
            arguments = json.dumps({"command": self.command, "description": "Runs it"})
            call = {"index": 0, "id": f"call_{len(self.server.requests)}", "type": "function"}
            call["function"] = {"name": "bash", "arguments": arguments}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": reason}
        yield {"id": "c", "object": "chat.completion.chunk", "created": 1, "choices": [choice]}
        yield "[DONE]"
