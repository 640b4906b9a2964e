"""A mock of Anthropic's Messages API that asks for a list of tool calls, one at a time."""

import gzip
import json

from support.lab import Site

HOST = "api.anthropic.com"
CLOSING_WORDS = "The mock turn is over."


def tool_results(request):
    return [
        block
        for message in request["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
        if block["type"] == "tool_result"
    ]


def events(model, block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_mock", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": model, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


class MessagesApi:
    def __init__(self, *calls):
        self.calls = calls  # (tool name, input)
        self.results = []  # the tool_result block that came back for each call
        self.keys = set()
        self.bodies = []  # everything that the agent sent

    def reply(self, request):
        results = tool_results(request)
        if len(results) > len(self.results):
            self.results = results
        # A request with no tools is the agent's own, such as for a title.
        if not request.get("tools") or len(results) >= len(self.calls):
            delta = {"type": "text_delta", "text": CLOSING_WORDS}
            return events(request["model"], {"type": "text", "text": ""}, delta, "end_turn")
        name, arguments = self.calls[len(results)]
        block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        return events(request["model"], block, delta, "tool_use")

    def serve(self, lab, **options):
        api = self

        class Handler(Site):
            def respond(self):
                body = self.body
                if self.headers["Content-Encoding"] == "gzip":
                    body = gzip.decompress(body)
                api.bodies.append(body)
                if self.path.partition("?")[0] != "/v1/messages":
                    return self.reply("", 404)
                api.keys.add(self.headers["x-api-key"])
                stream = "".join(
                    f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                    for event in api.reply(json.loads(body))
                )
                self.reply(stream, Content_Type="text/event-stream")

        self.server = lab.serve(HOST, handler=Handler, **options)
        return self
