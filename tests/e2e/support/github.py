"""GitHub in the lab: real git-http-backend, Git LFS, and an API written from GitHub's documents.

It lets a valid token do anything, so whatever is refused is refused by corral.

PYTEST_DONT_REWRITE
"""

import base64
import json
import re
import subprocess
import time
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from support.graphql import Document
from support.lab import Site

TOKEN = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
REPOSITORIES = {"acme/shop": 11, "acme/vault": 22}
APP_PERMISSIONS = dict.fromkeys(
    ("contents", "pull_requests", "issues", "actions", "workflows", "secrets"), "write"
) | {"metadata": "read"}
# Any 32 bytes that are a point of large order will do: nothing here opens the box.
SECRETS_KEY = base64.b64encode(bytes([9] + [0] * 31)).decode()


def git(*words, **options):
    identity = ["-c", "user.name=A", "-c", "user.email=a@b.test", "-c", "safe.directory=*"]
    return subprocess.check_output(["git", *identity, *map(str, words)], text=True, **options)


def stamp(seconds, layout="%Y-%m-%dT%H:%M:%SZ"):
    return time.strftime(layout, time.gmtime(time.time() + seconds))


class GitHub:
    def __init__(self, lab, host="github.com", **where):
        self.folder = lab.folder / host
        self.tokens = {TOKEN: {}}  # with the headers that describe each
        self.pulls, self.secrets, self.large_files, self.minted = [], {}, {}, []
        self.changes = []  # what the API was asked to change
        self.calls_left = 5000
        self.settings = {"default_branch": "trunk", "delete_branch_on_merge": False}
        self.app_public_key, self.app_token_seconds = None, 3600
        self.app_permissions = dict(APP_PERMISSIONS)
        for name in REPOSITORIES:
            git("init", "-q", "--bare", "--template=", "-b", "trunk", self.path(name))
            self.commit(name, "trunk", {"README": name})
        names = (host, "api.github.com") if host == "github.com" else (host,)
        self.server = lab.serve(*names, handler=GitHubSite, **where)
        self.server.github = self
        self.requests = self.server.requests

    def path(self, name="acme/shop"):
        return self.folder / f"{name}.git"

    def commit(self, name, branch, files):
        """Makes a branch of one commit."""
        script = f"commit refs/heads/{branch}\ncommitter A <a@b.test> 1 +0000\ndata 0\n"
        for path, text in files.items():
            script += f"M 100755 inline {path}\ndata {len(text)}\n{text}\n"
        git("-C", self.path(name), "fast-import", "--quiet", "--force", input=script)

    def refs(self, name="acme/shop"):
        lines = git("-C", self.path(name), "for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split() for line in lines.splitlines())

    def open_pull(self, head, base="trunk", repository="acme/shop", title="A change"):
        number = len(self.pulls) + 1
        pull = {"__typename": "PullRequest", "id": f"PR_{number}", "number": number}
        pull |= {"title": title, "state": "OPEN", "headRefName": head, "baseRefName": base}
        pull |= {"url": f"https://github.com/{repository}/pull/{number}", "author": VIEWER}
        pull |= {"isCrossRepository": False, "repository": self.repository(repository)}
        pull |= {"headRepositoryOwner": {"login": "acme"}, "mergeStateStatus": "CLEAN"}
        self.pulls.append(pull)
        return pull

    def repository(self, name):
        def pulls():
            return [pull for pull in self.pulls if pull["repository"]["nameWithOwner"] == name]

        def page(headRefName=None, first=30, after=None, **_):
            found = [pull for pull in pulls() if headRefName in (None, pull["headRefName"])]
            end = int(after or 0) + min(first, 2)
            more = {"hasNextPage": end < len(found), "endCursor": str(end)}
            return {
                "nodes": found[int(after or 0) : end],
                "totalCount": len(found),
                "pageInfo": more,
            }

        owner, short = name.split("/")
        return {
            "__typename": "Repository",
            "id": f"R_{REPOSITORIES[name]}",
            "databaseId": REPOSITORIES[name],
            "name": short,
            "nameWithOwner": name,
            "owner": {"login": owner},
            "viewerPermission": "WRITE",
            "hasIssuesEnabled": True,
            "defaultBranchRef": {"name": "trunk"},
            "pullRequests": page,
            "pullRequest": lambda number: next(p for p in pulls() if p["number"] == number),
            "issues": lambda **_: {"nodes": [self.issue(name)], "totalCount": 1},
            "issue": lambda number: self.issue(name),
            "issueOrPullRequest": lambda number: self.issue(name),
        }

    def issue(self, name):
        issue = {"__typename": "Issue", "id": f"I_{REPOSITORIES[name]}", "number": 90}
        return issue | {"title": "A bug", "state": "OPEN", "repository": self.repository(name)}

    def node(self, id):
        known = [*self.pulls, *map(self.repository, REPOSITORIES), *map(self.issue, REPOSITORIES)]
        return next((node for node in known if node["id"] == id), None)

    def create_pull(self, input):
        repository = self.node(input["repositoryId"])["nameWithOwner"]
        head, base = input["headRefName"], input["baseRefName"]
        return {"pullRequest": self.open_pull(head, base, repository, input["title"])}

    def graphql(self, request):
        document = Document(request["query"], request.get("variables"))
        root = {
            "viewer": VIEWER,
            "repository": lambda owner, name: self.repository(f"{owner}/{name}".lower()),
            "node": self.node,
            "nodes": lambda ids: [self.node(id) for id in ids],
            "search": lambda **_: {"issueCount": 0, "nodes": [], "edges": []},
            "__type": lambda name: {"fields": [], "enumValues": []},
            "createPullRequest": self.create_pull,
        }
        if document.is_mutation:
            self.changes += [name for _, name, _, _ in document.top]
        return {"data": document.select(root, document.top)}

    def is_signed_by_app(self, jwt):
        text, _, signature = jwt.rpartition(".")
        if not self.app_public_key or not text:
            return False
        signature_file = self.folder / "signature"
        signature_file.write_bytes(base64.urlsafe_b64decode(signature + "=="))
        check = ["openssl", "dgst", "-sha256", "-verify", self.app_public_key]
        result = subprocess.run(
            [*check, "-signature", signature_file], input=text.encode(), capture_output=True
        )
        claims = json.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))
        in_time = claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600
        return result.returncode == 0 and in_time and claims["iss"] == "4711"


VIEWER = {"__typename": "User", "login": "octo", "id": "U_1", "email": "octo@b.test"}


def token_of(request):
    scheme, _, credential = (request.headers["Authorization"] or "").partition(" ")
    if scheme == "Basic":
        return base64.b64decode(credential).decode().partition(":")[2]
    return credential


class GitHubSite(Site):
    def respond(self):
        self.github = self.server.github
        url = urlsplit(self.path)
        self.query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if self.headers["Host"] == "api.github.com" or url.path.startswith("/api/"):
            return self.api(re.sub("^/api(/v3)?", "", url.path))
        if token_of(self) not in self.github.tokens:
            return self.reply("", 401, WWW_Authenticate='Basic realm="GitHub"')
        if found := re.match(r"/(\w+/\w+)(?:\.git)?(/.*)", url.path):
            if found[2].startswith("/info/lfs/"):
                return self.lfs(found[1], found[2])
            return self.git(f"/{found[1].lower()}.git{found[2]}", url.query)
        self.reply("", 404)

    def git(self, path, query):
        environment = {
            "PATH": "/usr/bin:/bin",
            "GIT_PROJECT_ROOT": str(self.github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "octo",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        command = ["git", "-c", "receive.advertisePushOptions", "http-backend"]
        output = subprocess.run(command, env=environment, input=self.body, capture_output=True)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(body, int(headers.pop("Status", "200")[:3]), **headers)

    def lfs(self, name, path):
        store, oid = self.github.large_files, path.rpartition("/")[2]
        if path == "/info/lfs/objects/batch":
            request = json.loads(self.body)
            for entry in request["objects"]:
                href = f"https://{self.headers['Host']}/{name}.git/info/lfs/objects/{entry['oid']}"
                link = {"href": href, "header": {"Authorization": "RemoteAuth short-lived"}}
                entry["actions"] = {request["operation"]: link}
            answer = json.dumps({"objects": request["objects"]})
            return self.reply(answer, Content_Type="application/vnd.git-lfs+json")
        if self.command == "PUT":
            store[oid] = self.body
            return self.reply("")
        self.reply(store.get(oid, b""), 200 if oid in store else 404)

    def json(self, value, status=200, **headers):
        headers |= self.github.tokens.get(token_of(self), {})
        headers["X_RateLimit_Remaining"] = max(self.github.calls_left, 0)
        self.reply(json.dumps(value), status, Content_Type="application/json", **headers)

    def api(self, path):
        github = self.github
        if path.startswith("/app") or path.endswith("/installation"):
            return self.app(path)
        if token_of(self) not in github.tokens:
            return self.json({"message": "Bad credentials"}, 401)
        github.calls_left -= path != "/rate_limit"
        if github.calls_left < 0 and path != "/rate_limit":
            return self.json({"message": "API rate limit exceeded"}, 403)
        if path == "/graphql":
            return self.json(github.graphql(json.loads(self.body)))
        if self.command != "GET":
            github.changes.append(f"{self.command} {unquote(path)}")
        for name, number in REPOSITORIES.items():
            if found := re.fullmatch(f"(?i)/(?:repos/{name}|repositories/{number})(/.*|)", path):
                return self.in_repository(name, found[1])
        self.json({"installed_version": "3.17.0"} if path == "/meta" else {})

    def in_repository(self, name, path):
        if path == "":
            return self.json({"id": REPOSITORIES[name], "full_name": name} | self.github.settings)
        if found := re.fullmatch(r"/pulls/(\d+)", path):
            if not (pull := self.github.node(f"PR_{found[1]}")):
                return self.json({"message": "Not Found"}, 404)
            place = {"repo": {"full_name": name}}
            return self.json(
                {end: {"ref": pull[f"{end}RefName"], **place} for end in ("base", "head")}
            )
        if path == "/actions/runs":
            return self.runs(name)
        if path == "/actions/workflows":
            return self.json({"total_count": 1, "workflows": [{"id": 1, "name": "CI"}]})
        if path == "/actions/secrets/public-key":
            return self.json({"key_id": "1", "key": SECRETS_KEY})
        if path.startswith("/actions/secrets/") and self.command == "PUT":
            self.github.secrets[path.rpartition("/")[2]] = json.loads(self.body)
        self.json({})

    def runs(self, name):
        """Three pages. As on GitHub, the link to the next names the repository by its number."""
        page, size = int(self.query.get("page", 1)), int(self.query.get("per_page", 30))
        run = {"workflow_id": 1, "status": "completed", "created_at": stamp(0)}
        runs = [{"id": (page - 1) * size + index + 1, **run} for index in range(size)]
        link = f"https://api.github.com/repositories/{REPOSITORIES[name]}/actions/runs"
        more = {"Link": f'<{link}?per_page={size}&page={page + 1}>; rel="next"'} if page < 3 else {}
        self.json({"total_count": 3 * size, "workflow_runs": runs}, **more)

    def app(self, path):
        github = self.github
        if not github.is_signed_by_app(token_of(self)):
            return self.json({"message": "A JSON web token could not be decoded"}, 401)
        if path in ("/app", "/repos/acme/shop/installation"):
            return self.json({"id": 7, "permissions": github.app_permissions})
        if (self.command, path) != ("POST", "/app/installations/7/access_tokens"):
            return self.json({"message": "Not Found"}, 404)
        request = json.loads(self.body)
        if not request["permissions"].keys() <= github.app_permissions.keys():
            return self.json({"message": "The permissions requested are not granted"}, 422)
        github.minted.append(request)
        token = f"ghs_minted{len(github.minted):030}"
        github.tokens = {token: {}}
        self.json({"token": token, "expires_at": stamp(github.app_token_seconds)}, 201)


def configure(user, **github):
    user.write(user.home / ".config/corral/config.yaml", json.dumps({"github": github}))


def sign_in(user):
    user.env["GH_TOKEN"] = TOKEN
    user.write(user.home / ".gitconfig", "[user]\nname = A\nemail = a@b.test\n")


def check_out(user, origin="git@github.com:acme/shop.git"):
    """Makes the user's project a checkout, as if it had been cloned from `origin`."""
    url = f"https://x:{TOKEN}@github.com/acme/shop.git"
    user.sh(f"git clone -q {url} . && git remote set-url origin {origin}", check=True)


@pytest.fixture
def github(lab, user):
    sign_in(user)
    return GitHub(lab)
