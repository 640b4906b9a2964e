"""An npm registry with one package, greet. Prints its port on loopback, then serves for ever."""

import base64
import hashlib
import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MANIFEST = {
    "name": "greet",
    "version": "1.0.0",
    "bin": {"greet": "cli.js"},
    "scripts": {"postinstall": "echo built > built.txt"},
}
FILES = {
    "package.json": json.dumps(MANIFEST),
    "cli.js": "#!/usr/bin/env node\nconsole.log('hello from greet')\n",
}


def pack():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in FILES.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


TARBALL = pack()


class Registry(BaseHTTPRequestHandler):
    def packument(self):
        digest = base64.b64encode(hashlib.sha512(TARBALL).digest()).decode()
        dist = {
            "tarball": f"http://{self.headers['Host']}/greet.tgz",
            "integrity": f"sha512-{digest}",
        }
        versions = {"1.0.0": {**MANIFEST, "dist": dist}}
        return {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": versions}

    def do_GET(self):
        bodies = {"/greet": json.dumps(self.packument()).encode(), "/greet.tgz": TARBALL}
        if self.path not in bodies:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(bodies[self.path])))
        self.end_headers()
        self.wfile.write(bodies[self.path])


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    print(server.server_port, flush=True)
    server.serve_forever()
