"""An HTTP/2 server for the lab, and a client that can send what curl would not."""

import socketserver
from email.message import Message

import h2.config
import h2.connection
import h2.events
from support.lab import Request


class Http2Site(socketserver.BaseRequestHandler):
    """Answers "hello from HOST" to anything, and keeps each request in server.requests."""

    def handle(self):
        settings = h2.config.H2Configuration(client_side=False, header_encoding="ascii")
        self.link = h2.connection.H2Connection(settings)
        self.link.initiate_connection()
        self.open = {}
        self.flush()
        while data := self.request.recv(65536):
            for event in self.link.receive_data(data):
                self.take(event)
            self.flush()

    def flush(self):
        self.request.sendall(self.link.data_to_send())

    def take(self, event):
        self.stream = getattr(event, "stream_id", 0)
        if isinstance(event, h2.events.RequestReceived):
            headers = Message()
            for name, value in event.headers:
                headers[name] = value
            self.open[self.stream] = Request(headers[":method"], headers[":path"], headers, b"")
        elif isinstance(event, h2.events.DataReceived):
            self.open[self.stream].body += event.data
            self.link.acknowledge_received_data(event.flow_controlled_length, self.stream)
        elif isinstance(event, h2.events.StreamEnded):
            request = self.open.pop(self.stream)
            self.server.requests.append(request)
            self.respond(request)
        elif isinstance(event, h2.events.StreamReset) and self.stream in self.open:
            self.server.requests.append(f"reset {int(event.error_code)}")

    def respond(self, request):
        self.reply(f"hello from {request.headers[':authority']}\n")

    def begin(self, status=200, **headers):
        fields = [(name.replace("_", "-"), str(value)) for name, value in headers.items()]
        self.link.send_headers(self.stream, [(":status", str(status)), *fields])

    def send(self, data, last=False):
        self.link.send_data(self.stream, data if isinstance(data, bytes) else data.encode(), last)
        self.flush()

    def reply(self, body, status=200, **headers):
        self.begin(status, **headers)
        self.send(body, last=True)


def speak_http2(server):
    server.context.set_alpn_protocols(["h2"])
    return server


# For support.wire.python(). exchange() gives each stream's fields, body and reset.
CLIENT = """
sys.path.append("/usr/lib/python3/dist-packages")
import h2.config, h2.connection, h2.events

class Client:
    def __init__(self, host="a.test"):
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        self.link = context.wrap_socket(connect(host, 443), server_hostname=host)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            header_encoding="ascii", validate_outbound_headers=False,
            normalize_outbound_headers=False))
        self.h2.initiate_connection()

    def begin(self, path="/", method="GET", more=(), authority="a.test", last=True):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [(":method", method), (":scheme", "https"), (":path", path),
                                      (":authority", authority), *more], last)
        return stream

    def flush(self):
        self.link.sendall(self.h2.data_to_send())

    def exchange(self, *streams):
        answers, left = {stream: {"body": ""} for stream in streams}, set(streams)
        while left:
            self.flush()
            data = self.link.recv(65536)
            assert data, answers
            for event in self.h2.receive_data(data):
                stream = getattr(event, "stream_id", 0)
                if stream not in left:
                    continue
                answers[stream].update(getattr(event, "headers", ()))
                answers[stream]["body"] += getattr(event, "data", b"").decode()
                if isinstance(event, h2.events.StreamReset):
                    answers[stream]["reset"] = int(event.error_code)
                if isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
                    left.remove(stream)
        return list(answers.values())
"""
