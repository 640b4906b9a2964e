"""Careful packages: real npm against Verdaccio, and real pip against a local index."""

import base64
import datetime
import email.utils
import gzip
import hashlib
import http.client
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from support.agents import NPM_PREFIX
from support.lab import PUBLIC, Site, is_listening
from support.tools import conda_program, missing
from support.user import wait_until

pytest_plugins = ["support.lab"]

NPM, FILES = "registry.npmjs.org", "files.pythonhosted.org"
JSON_INDEX = "application/vnd.pypi.simple.v1+json"
DAYS_OLD = {"1.0.0": 400, "1.1.0": 30, "1.2.0": 1}
PIP = "/usr/bin/python3 -m pip install -q --disable-pip-version-check --no-build-isolation -t site"
QUIET_NPM = "--no-audit --no-fund --no-update-notifier"


def published(version):
    return datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(DAYS_OLD[version])


def iso_time(version):
    return published(version).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def store_npm_package(storage, name):
    """As Verdaccio keeps it, since publishing would date every version today."""
    folder, versions = storage / name, {}
    folder.mkdir(parents=True)
    for version in DAYS_OLD:
        manifest = {"name": name, "version": version, "scripts": {"postinstall": "touch built"}}
        packed = tarball("package", {"package.json": json.dumps(manifest)})
        file = f"{folder.name}-{version}.tgz"
        (folder / file).write_bytes(packed)
        digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
        dist = {"tarball": f"https://{NPM}/{name}/-/{file}", "integrity": f"sha512-{digest}"}
        versions[version] = {**manifest, "dist": dist, "hasInstallScript": True}
    package = {"name": name, "versions": versions, "dist-tags": {"latest": "1.2.0"}}
    package["time"] = {version: iso_time(version) for version in DAYS_OLD}
    (folder / "package.json").write_text(json.dumps(package))


class BeforeVerdaccio(Site):
    """Speaks TLS for it."""

    def respond(self):
        link = http.client.HTTPConnection(PUBLIC, 4873)
        link.request(self.command, self.path, self.body, dict(self.headers))
        answer = link.getresponse()
        kept = ("Content-Type", "Content-Encoding")
        headers = {name: answer.headers[name] for name in kept if answer.headers[name]}
        self.reply(answer.read(), answer.status, **headers)


@pytest.fixture
def verdaccio(lab, user):
    program = NPM_PREFIX / "lib/node_modules/verdaccio/bin/verdaccio"
    if not program.exists():
        missing("there is no Verdaccio: scripts/test --slow installs it")
    for name in ("greet", "@acme/greet"):
        store_npm_package(lab.folder / "storage", name)
    anyone = {"access": "$all", "publish": "$all"}
    settings = {"storage": "storage", "packages": {"**": anyone, "@*/*": anyone}}
    settings.update(web={"enable": False}, log={"type": "stdout", "level": "error"})
    settings.update(auth={"htpasswd": {"file": "users"}})
    (lab.folder / "verdaccio.yaml").write_text(json.dumps(settings))
    command = ["node", program, "-c", lab.folder / "verdaccio.yaml", "-l", f"{PUBLIC}:4873"]
    environment = {"PATH": os.environ["PATH"], "VERDACCIO_PUBLIC_URL": f"https://{NPM}"}
    with lab.on_far_machine():
        server = subprocess.Popen(command, env=environment)
    lab.cleanup.callback(server.wait)
    lab.cleanup.callback(server.kill)
    wait_until(lambda: is_listening(PUBLIC, 4873), seconds=120)
    user.write("package.json", '{"name": "shop", "version": "1.0.0"}')
    return lab.serve(NPM, "registry.yarnpkg.com", handler=BeforeVerdaccio)


def wheel(version):
    packed, info = io.BytesIO(), f"greet-{version}.dist-info"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("greet.py", f"version = '{version}'")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greet\nVersion: {version}\n"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


SETUP = "import os; open(os.environ['HOME'] + '/built', 'w'); raise SystemExit(1)"
PYTHON_FILES = {f"greet-{each}-py3-none-any.whl": (each, wheel(each)) for each in DAYS_OLD}
PYTHON_FILES["raw-1.0.0.tar.gz"] = ("1.0.0", tarball("raw-1.0.0", {"setup.py": SETUP}))


class PythonIndex(Site):
    def respond(self):
        name = self.path.strip("/").rpartition("/")[2]
        if self.headers["Host"] == FILES:
            version, content = PYTHON_FILES[name]
            date = email.utils.format_datetime(published(version), usegmt=True)
            return self.reply(content, Last_Modified=date)
        files = [
            {
                "filename": file,
                "url": f"https://{FILES}/packages/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "upload-time": iso_time(version),
            }
            for file, (version, content) in PYTHON_FILES.items()
            if file.startswith(name)
        ]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
        self.reply(gzip.compress(page.encode()), Content_Type=JSON_INDEX, Content_Encoding="gzip")


@pytest.fixture
def pypi(lab):
    return lab.serve("pypi.org", FILES, handler=PythonIndex)


def under(user, packages, script, network="[preset:npm, preset:pypi]", *flags):
    user.write(user.home / "policy.yaml", f"network: {network}\npackages: {{{packages}}}\n")
    return user.confined_sh(script, flags=["--policy", user.home / "policy.yaml", *flags])


def installed(user, name):
    return json.loads((user.project / "node_modules" / name / "package.json").read_text())[
        "version"
    ]


def test_pip_settles_on_a_version_that_is_old_enough(user, pypi):
    script = f"rm -rf site; {PIP} greet && cat site/greet.py"
    assert under(user, "", script).stdout == "version = '1.2.0'"
    careful = under(user, "min_age: 7d", script)
    assert careful.stdout == "version = '1.1.0'"
    assert "packages.min_age hid the newest 1 of 3" in careful.stderr
    listed = user.corral("log", "--packages").stdout.splitlines()
    assert len(listed) == 1 and "pypi:greet@1.1.0" in listed[0]


@pytest.mark.parametrize("network", ["[preset:pypi]", '["*"]'])
def test_a_new_file_is_refused_by_its_address_too(user, pypi, network):
    fetch = "curl -s --path-as-is -o answer -w '%{http_code} ' https://" + FILES
    new, old = "greet-1.2.0-py3-none-any.whl", "greet-1.1.0-py3-none-any.whl"
    script = f"{fetch}/{old}; {fetch}/{old}/../{new}; {fetch}/{new}"
    assert under(user, "", script, network).stdout == "200 200 200 "
    assert under(user, "min_age: 7d", script, network).stdout == "200 403 403 "
    assert "only 24 hours old" in (user.project / "answer").read_text()


def test_a_new_tarball_is_refused_by_any_method(user, lab):
    class Registry(Site):
        def respond(self):
            times = {version: iso_time(version) for version in DAYS_OLD}
            self.reply(json.dumps({"versions": dict.fromkeys(DAYS_OLD, {}), "time": times}))

    lab.serve(NPM, handler=Registry)
    fetch = f"curl -s -o /dev/null -w '%{{http_code}} ' https://{NPM}/greet/-/greet"
    script = f"{fetch}-1.1.0.tgz; {fetch}-1.2.0.tgz; {fetch}-1.2.0.tgz -d ''"
    assert under(user, "min_age: 7d", script, f"[{NPM}]").stdout == "200 403 403 "


def test_a_setting_that_a_grant_would_hide_is_pointed_out(user):
    user.mkdir(user.home / ".yarn")
    hidden = under(user, "scripts: false", "true", "[]", "--quiet", "--ro", "~/.yarn")
    assert "scripts stay on for Yarn 1" in hidden.stderr and "for uv" not in hidden.stderr
    assert "scripts stay on" not in under(user, "scripts: false", "true").stderr


def test_a_client_that_reads_only_html_gets_the_shorter_list(user, pypi):
    page = under(user, "min_age: 60d", "curl -s https://pypi.org/simple/greet/").stdout
    assert page.count("<a href=") == 1 and "greet-1.0.0-py3-none-any.whl#sha256=" in page


def test_more_lists_at_once_than_are_held_all_arrive(user, pypi):
    # -k, as loading the roots 30 times can outlast a handshake on a busy machine.
    script = "curl -skZ --parallel-immediate 'https://pypi.org/simple/greet/?[1-30]'"
    assert under(user, "min_age: 60d", script).stdout.count("<a href=") == 30


def test_pip_builds_no_source_with_scripts_off(user, pypi):
    script = f"{PIP} raw || ls ~/built"
    assert under(user, "scripts: false", script).stdout == ""
    assert under(user, "", script).stdout.endswith("built\n")


def test_a_project_may_be_more_careful_but_not_less(user):
    user.write(
        user.home / ".config/corral/config.yaml", "packages: {min_age: 7d, scripts: false}\n"
    )
    for packages, widens in (
        ("min_age: 14d", ""),
        ("min_age: 1d", "lowers"),
        ("scripts: on", "turns"),
    ):
        user.write("corral.yaml", f"packages: {{{packages}}}\n")
        result = user.confined("true")
        assert result.returncode == (125 if widens else 0) and widens in result.stderr


def test_explain_says_which_part_is_a_lock(user):
    user.write("corral.yaml", "packages: {scripts: false, min_age: 7d}\n")
    lines = user.corral("explain").stdout.splitlines()
    assert any("min_age 7 days" in line and "gateway" in line for line in lines)
    assert any("npm_config_ignore_scripts" in line and "not a lock" in line for line in lines)


def test_an_age_needs_a_unit(user):
    result = under(user, "min_age: 7", "true")
    assert result.returncode == 125
    assert "policy.yaml:2" in result.stderr and "min_age: 7d" in result.stderr


@pytest.mark.slow
def test_npm_settles_on_a_version_that_is_old_enough(user, verdaccio):
    install = f"rm -rf node_modules ~/.npm; npm install {QUIET_NPM} --no-save greet @acme/greet"
    assert under(user, "min_age: 7d", install).returncode == 0
    assert installed(user, "greet") == installed(user, "@acme/greet") == "1.1.0"
    log = user.corral("log", "--packages", "--json").stdout.splitlines()
    fetched = {json.loads(line)["package"] for line in log}
    assert fetched == {"npm:greet@1.1.0", "npm:@acme/greet@1.1.0"}

    assert under(user, "", f"npm install {QUIET_NPM} --prefer-online greet@latest").returncode == 0
    assert installed(user, "greet") == "1.2.0"
    from_lock = under(user, "min_age: 7d", f"rm -rf ~/.npm; npm ci {QUIET_NPM}")
    assert from_lock.returncode != 0 and "only 24 hours old" in from_lock.stderr


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["npm install", "pnpm add", "yarn add"])
def test_install_scripts_stay_off(user, verdaccio, tool):
    name = tool.split()[0]
    if name != "npm":
        shutil.copytree(NPM_PREFIX / "lib/node_modules" / name, user.project / "tool")
        tool = tool.replace(name, {"pnpm": "tool/bin/pnpm.cjs", "yarn": "tool/bin/yarn.js"}[name])
    script = f"rm -rf node_modules *lock*; {tool} greet >&2 && ls node_modules/greet/"
    assert under(user, "scripts: false", script).stdout.split() == ["package.json"]
    assert under(user, "", script).stdout.split() == ["built", "package.json"]


@pytest.mark.slow
def test_uv_is_careful_too(user, pypi):
    shutil.copy(conda_program("uv"), user.project)
    install = "./uv pip install --python /usr/bin/python3 --no-build-isolation --target site"
    result = under(user, "min_age: 7d", f"{install} greet && cat site/greet.py")
    assert result.stdout == "version = '1.1.0'", result.stderr
    assert under(user, "scripts: false", f"{install} raw || ls ~/built").stdout == ""
    assert under(user, "", f"{install} raw || ls ~/built").stdout.endswith("built\n")


@pytest.mark.slow
def test_nothing_is_published_through_the_preset(user, verdaccio):
    publish = f"npm publish --//{NPM}/:_authToken=dummy"
    assert under(user, "", publish).returncode != 0
    assert not [request for request in verdaccio.requests if request.method == "PUT"]
    under(user, "", publish, f"[{NPM}]", "--env", "NODE_OPTIONS=--use-openssl-ca")
    assert [request for request in verdaccio.requests if request.method == "PUT"]


@pytest.mark.slow
def test_offline_installs_from_the_warmed_cache(user, verdaccio):
    assert under(user, "", f"npm install {QUIET_NPM} --no-package-lock greet").returncode == 0
    asked = len(verdaccio.requests)
    again = under(
        user,
        "",
        "rm -rf node_modules; npm install --no-update-notifier",
        "[preset:npm]",
        "--offline",
    )
    assert again.returncode == 0 and installed(user, "greet") == "1.2.0"
    assert len(verdaccio.requests) == asked and "blocked" not in again.stderr


def test_yarns_settings_are_removed_only_if_corral_wrote_them(user):
    show = "cat ~/.yarn/config || true"
    assert under(user, "scripts: false", show).stdout == "--ignore-scripts true\n"
    assert under(user, "", f"{show}; echo mine >~/.yarn/config").stdout == ""
    assert under(user, "", show).stdout == "mine\n"
