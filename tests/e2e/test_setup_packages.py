"""The package managers' settings hold inside, and their tokens stay outside."""

import base64
import io
import json
import os
import shutil
import zipfile

import pytest
from support import npm_registry
from support.lab import PRIVATE, Site
from support.records import on_terminal, read_until
from support.tools import conda_program, require
from test_setup_git import both_ways, left_behind

pytest_plugins = ["support.lab"]

HOST, TOKEN = "registry.corp.test", "decoy-0123456789"
ALLOW = ["--allow", HOST]
BASIC = "Basic " + base64.b64encode(f"ada:{TOKEN}".encode()).decode()
NPM = "npm --no-fund --no-update-notifier"
POM = """<project><modelVersion>4.0.0</modelVersion><artifactId>{}</artifactId>{}
<groupId>corp</groupId><version>1</version><packaging>pom</packaging></project>"""
PARENT = "<parent><groupId>corp</groupId><artifactId>base</artifactId><version>1</version></parent>"
MAVEN = f"""<?xml version="1.0"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- <password>{TOKEN}</password> -->
  <servers>
    <server><id>corp</id><username>ada</username><password>{TOKEN}</password></server>
    <server><id>release</id><username>ada</username><password>other-{TOKEN}</password></server>
  </servers>
  <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://{HOST}/</url></mirror></mirrors>
</settings>"""


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        for name, text in files.items():
            zipped.writestr(name, text)
    return packed.getvalue()


WHEEL = archive(
    {
        "greet.py": "",
        "greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
        "greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greet-1.dist-info/RECORD": "",
    }
)


class Registry(Site):
    """One package for each tool, for those who log in."""

    def respond(self):
        if self.headers["Authorization"] not in (f"Bearer {TOKEN}", BASIC):
            return self.reply("", 401, WWW_Authenticate='Basic realm="corp"')
        manifest = {**npm_registry.MANIFEST, "dist": {"tarball": f"https://{HOST}/greet.tgz"}}
        versions = {"versions": {"1.0.0": manifest}, "dist-tags": {"latest": "1.0.0"}}
        pages = {
            "/greet": json.dumps({"name": "greet", **versions}),
            "/greet.tgz": npm_registry.TARBALL,
            "/-/npm/v1/security/advisories/bulk": "{}",
            "/simple/greet/": '<a href="/greet-1-py3-none-any.whl">greet-1-py3-none-any.whl</a>',
            "/greet-1-py3-none-any.whl": WHEEL,
            "/corp.test/greet/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
            "/corp.test/greet/@v/v1.0.0.mod": "module corp.test/greet\n",
            "/corp/base/1/base-1.pom": POM.format("base", ""),
        }
        kind = "text/html" if self.path.startswith("/simple") else "application/json"
        self.reply(pages.get(self.path, ""), 200 if self.path in pages else 404, Content_Type=kind)


@pytest.fixture
def registry(lab):
    return lab.serve(HOST, handler=Registry)


def at_home(user, files):
    for path, text in files.items():
        user.write(user.home / path, text, 0o600)


def assert_no_token_inside(user, flags=ALLOW, **options):
    seen = user.confined_sh("env; find ~ -type f -size -20k -exec cat {} +", flags=flags, **options)
    for form in (TOKEN, encoded(TOKEN), encoded(f"ada:{TOKEN}")):
        assert form.encode() not in seen.stdout.encode() and form not in seen.stderr


NPMRCS = {
    "token": f"//{HOST}/:_authToken={TOKEN}\n; //old.test/:_authToken={TOKEN}\n",
    "variable": f'//{HOST}/:_authToken = "${{CORP_LOGIN}}"\n',
    "auth": f"//{HOST}/:_auth={encoded('ada:' + TOKEN)}\n",
    "password": f"//{HOST}/:username=ada\n//{HOST}/:_password={encoded(TOKEN)}\n",
}


@pytest.mark.parametrize("login", NPMRCS)
def test_npm_installs_from_the_private_registry_without_scripts(user, registry, login):
    require("npm")
    text = f"\ufeffignore-scripts=true\nregistry=https://{HOST}/\n{NPMRCS[login]}"
    at_home(user, {".npmrc": text.replace("\n", "\r\n")})
    user.write("package.json", "{}")
    user.env["CORP_LOGIN"] = TOKEN
    assert_no_token_inside(user)

    result = user.confined_sh(f"{NPM} install greet; ls node_modules/greet", flags=ALLOW)

    assert result.stdout.split()[-2:] == ["cli.js", "package.json"], result
    assert "built.txt" not in result.stdout and "found 0 vulnerabilities" in result.stdout


def send(method, path="greet"):
    token = "$(sed -n 's/.*_authToken=//p' ~/.npmrc)"
    return (
        f'curl -s -o /dev/null -w "%{{http_code}} " -X {method} '
        f'-H "Authorization: Bearer {token}" https://{HOST}/{path};'
    )


def test_the_token_only_downloads(user, registry):
    at_home(user, {".npmrc": NPMRCS["token"]})
    script = send("GET") + send("PUT") + send("POST") + send("DELETE")

    assert user.sh(script).stdout == "200 200 200 200 "
    assert user.confined_sh(script, flags=ALLOW).stdout == "200 403 403 403 "


@pytest.mark.parametrize("flags", [["--allow", "*"], [*ALLOW, "--deny", "~/.npmrc"]])
def test_the_token_needs_a_rule_that_names_its_host(user, registry, flags):
    at_home(user, {".npmrc": NPMRCS["token"]})

    assert user.confined_sh(send("GET"), flags=flags).stdout == "401 "


def test_a_registry_that_is_not_allowed_stays_the_registry_and_is_named(user):
    at_home(user, {".npmrc": f"@corp:registry=https://{HOST}/\n"})
    assert left_behind(user) == {}
    user.write("package.json", "{}")

    result = user.confined("cat", user.home / ".npmrc", flags=["--allow", "preset:npm"])

    assert result.stdout == f"@corp:registry=https://{HOST}/\n"
    assert f"--allow {HOST}" in result.stderr


def test_a_secret_of_the_policy_keeps_its_variable(user, registry):
    at_home(user, {".npmrc": NPMRCS["variable"]})
    user.env["CORP_LOGIN"] = TOKEN

    result = user.confined("cat", user.home / ".npmrc", flags=["--secret", f"CORP_LOGIN@{HOST}"])

    assert result.stdout == f'//{HOST}/:_authToken="${{CORP_LOGIN}}"\n'


def test_a_run_cannot_loosen_the_settings_of_the_next(user):
    at_home(user, {".npmrc": "ignore-scripts=true\n"})
    user.confined_sh("echo ignore-scripts=false >~/.npmrc", check=True)
    assert user.confined_sh("cat ~/.npmrc").stdout == "ignore-scripts=true\n"

    (user.home / ".npmrc").unlink()

    user.confined_sh("test ! -e ~/.npmrc", check=True)


def test_a_file_that_a_sandbox_could_write_reads_no_variable(user, registry):
    npmrc = user.write(user.home / "dotfiles/npmrc")
    user.link(user.home / ".npmrc", npmrc)
    user.confined("true", cwd=npmrc.parent, check=True)
    user.write(npmrc, NPMRCS["variable"] + "a=${CORP_LOGIN}\n")
    user.env["CORP_LOGIN"] = TOKEN

    assert user.confined_sh(send("GET"), flags=ALLOW).stdout == "401 "
    assert_no_token_inside(user)


PIP = "/usr/bin/python3 -m pip download -q --disable-pip-version-check --no-input greet"
GO = "GOFLAGS=-mod=mod go list -m corp.test/greet@v1.0.0"
NETRC = f"machine other.test login a password other-{TOKEN}\nmachine {HOST}\n login ada\n password {TOKEN}\n"  # noqa: E501
INDEX = f"https://ada:{TOKEN}@{HOST}/simple"
TOOLS = {
    "pip": ("pip", PIP, {".config/pip/pip.conf": f"[global]\nindex-url =\n  {INDEX}\n"}, {}),
    "pip's variable": ("pip", PIP, {}, {"PIP_INDEX_URL": INDEX}),
    "pip with netrc": (
        "pip",
        PIP,
        {".pip/pip.conf": f"[global]\nindex-url: https://{HOST}/simple\n", ".netrc": NETRC},
        {},
    ),
    "go": (
        "go",
        GO,
        {".config/go/env": f"GOPROXY=https://{HOST}\nGOSUMDB=off\n", ".netrc": NETRC},
        {},
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_other_tools_log_in_to_the_private_registry(user, registry, tool):
    program, script, files, env = TOOLS[tool]
    require(program)
    at_home(user, files)
    user.write("go.mod", "module shop\n")
    assert_no_token_inside(user, env=env)

    user.confined_sh(script, flags=ALLOW, env=env, check=True)


@pytest.mark.parametrize(
    "files, env",
    [
        ({".yarnrc.yml": f"npmScopes:\n  corp:\n    npmRegistryServer: https://{HOST}\n    npmAuthToken: {TOKEN}\n"}, {}),  # noqa: E501
        ({".yarnrc.yml": f'npmRegistries:\n  "//{HOST}":\n    npmAuthIdent: "ada:{TOKEN}"\n'}, {}),
        ({".yarnrc": f'registry "https://{HOST}/"\n"//{HOST}/:_authToken" "{TOKEN}"\n'}, {}),
        ({".config/pnpm/rc": NPMRCS["token"]}, {}),
        ({".bunfig.toml": f'[install.scopes]\ncorp = {{token = "{TOKEN}", url = "https://{HOST}"}}'}, {}),  # noqa: E501
        ({".config/uv/uv.toml": f'[[index]]\nurl = "{INDEX}"\ndefault = true\n'}, {}),
        ({".config/uv/uv.toml": f'[[index]]\nname = "my-corp"\nurl = "https://{HOST}"\n'}, {"UV_INDEX_MY_CORP_PASSWORD": TOKEN}),  # noqa: E501
        ({".cargo/config.toml": f'[registries.corp]\nindex = "sparse+https://{HOST}/"\n', ".cargo/credentials.toml": f'[registry]\ntoken = "a-{TOKEN}"\n[registries.corp]\ntoken = "{TOKEN}"\n'}, {}),  # noqa: E501
        ({".m2/settings.xml": MAVEN}, {}),
        ({".gradle/gradle.properties": f"corpUrl=https\\://{HOST}/\ncorpPassword={TOKEN}\nsigning.password=a-{TOKEN}\n"}, {}),  # noqa: E501
        ({".gradle/init.d/corp.gradle": f"// it's {TOKEN}\nmaven {{ url 'https://{HOST}/'\ncredentials {{ password = \"{TOKEN}\" }} }}"}, {}),  # noqa: E501
        ({".local/share/mise/installs/node/22/bin/node": "", ".local/share/mise/installs/node/22/etc/npmrc": NPMRCS["token"]}, {"PATH": "{}/.local/share/mise/installs/node/22/bin:/usr/bin:/bin"}),  # noqa: E501
    ],
    ids="scope yarn yarn1 pnpm bun uv uv-variable cargo maven gradle script global".split(),
)  # fmt: skip
def test_each_format_yields_its_token_for_its_host(user, registry, files, env):
    at_home(user, files)
    user.env.update({name: value.format(user.home) for name, value in env.items()})
    script = f"""
        copies() {{ env | sed /^UV_INDEX/!d; grep -rsh '' ~; }}
        header="Authorization: Bearer $(copies | grep -o 'corral-placeholder-\\w*' | uniq)"
        curl -s -o /dev/null -w %{{http_code}} -H "$header" https://{HOST}/greet
    """

    assert user.confined_sh(script, flags=ALLOW).stdout == "200"
    assert_no_token_inside(user)


@pytest.mark.parametrize(
    "path, text",
    [
        (".config/uv/uv.toml", f'a = 1\ntoken = "{TOKEN}\n'),
        (".yarnrc.yml", f"a: 1\nnpmAuthToken: {TOKEN}: b\n"),
        (".m2/settings.xml", f"<settings>\n<password {TOKEN}"),
        (".npmrc", f"a=1\n\0_authToken={TOKEN}\n"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_named_and_stays_out(user, path, text):
    at_home(user, {path: text})

    assert f"~/{path}:2: " in user.confined("true").stderr
    assert_no_token_inside(user, flags=[])


def test_the_first_run_offers_the_registry_and_the_cache(user, lab):
    server = lab.serve(HOST, handler=Registry, address=PRIVATE)
    at_home(user, {".npmrc": NPMRCS["token"], ".m2/repository/a.jar": "jar"})
    user.write("package.json", "{}")
    user.write("pom.xml")
    script = send("GET") + f"curl -s -o /dev/null -w '%{{http_code}} ' -d a https://{HOST}/;"
    script += "cat ~/.m2/repository/a.jar"
    with on_terminal(user, "run", "--agent", "claude", "--", "true") as (process, keyboard):
        shown = read_until(keyboard, "[y/N]")
        os.write(keyboard, b"y\n")
        assert process.wait(60) == 0

    assert f"{HOST} with your token, your cache in ~/.m2/repository" in shown
    assert user.confined_sh(script, flags=["--agent", "claude"]).stdout == "200 403 jar"
    assert user.confined_sh(script).returncode != 0 and len(server.requests) == 1


def test_go_takes_modules_from_the_hosts_cache(user):
    require("go")
    folder = "go/pkg/mod/cache/download/corp.test/greet/@v/v1.0.0"
    module = {"corp.test/greet@v1.0.0/go.mod": "module corp.test/greet\n"}
    at_home(user, {f"{folder}.mod": "module corp.test/greet\n", f"{folder}.zip": archive(module)})
    at_home(user, {f"{folder}.info": '{"Version": "v1.0.0"}', ".config/go/env": "GOSUMDB=off\n"})
    user.write("go.mod", "module shop\nrequire corp.test/greet v1.0.0\n")
    flags = left_behind(user)["Go's cache"].split()

    assert user.confined("go", "mod", "download", flags=["--offline"]).returncode != 0
    user.confined("go", "mod", "download", flags=["--offline", *flags], check=True)


@pytest.mark.slow
def test_maven_uses_the_mirror_and_the_hosts_cache(user, registry):
    require("mvn")
    at_home(user, {".m2/settings.xml": MAVEN})
    user.write("pom.xml", POM.format("shop", PARENT))
    user.confined("mvn", "-q", "validate", flags=ALLOW, check=True)

    at_home(user, {".m2/repository/corp/base/1/base-1.pom": POM.format("base", "")})
    flags = left_behind(user)["Maven's cache"].split()

    result = user.confined("mvn", "-q", "-o", "validate", flags=flags)

    assert result.returncode == 0, result.stdout


def test_browsers_come_along_without_their_profiles(user):
    cache = user.home / ".cache/ms-playwright"
    user.write(cache / "chromium-1200/chrome", "#!/bin/sh\necho browser\n", 0o755)
    user.write(cache / "mcp-chromium-1a2b/Cookies", "decoy")

    result = user.confined_sh(f"cd {cache}; chromium-1200/chrome; mkdir firefox-1500; ls")

    assert result.stdout.split() == ["browser", "chromium-1200", "firefox-1500"]
    user.only_unconfined(f"touch {cache}/chromium-1200/planted")


def install_pnpm(user):
    """Where its own installer puts it, beside its store."""
    folder = user.mkdir(user.home / ".local/share/pnpm")
    program = conda_program("pnpm").resolve()
    shutil.copytree(program.parents[1], folder / "global")
    user.link(folder / "pnpm", f"global/bin/{program.name}")
    user.env.update(PNPM_HOME=str(folder), PATH=f"{folder}:{user.env['PATH']}")


@pytest.mark.slow
def test_pnpm_and_uv_log_in_to_the_private_registry(user, registry):
    install_pnpm(user)
    shutil.copy(conda_program("uv"), user.home / ".local/share/pnpm")
    uv = f'native-tls = true\n[[index]]\nurl = "{INDEX}"\ndefault = true\n'
    npmrc = f"registry=https://{HOST}/\n{NPMRCS['token']}"
    at_home(user, {".npmrc": npmrc, ".config/uv/uv.toml": uv})
    user.write("package.json", "{}")

    script = "pnpm add greet; uv venv -p /usr/bin/python3; uv pip install greet"
    user.confined_sh(script, flags=ALLOW, check=True)

    user.sh("node node_modules/greet/cli.js; .venv/bin/python -c 'import greet'", check=True)


@pytest.mark.slow
@pytest.mark.parametrize("first", ["host", "sandbox"])
def test_pnpm_goes_on_with_the_other_sides_node_modules(user, first):
    install_pnpm(user)
    user.write("package.json", "{}")
    user.write("greet.tgz", npm_registry.TARBALL)
    runs = [user.sh, user.confined_sh]
    if first == "sandbox":
        runs.reverse()

    runs[0]("pnpm add --offline one@file:greet.tgz", check=True)
    runs[1]("pnpm add --offline two@file:greet.tgz; node node_modules/one/cli.js", check=True)

    assert not (user.project / ".pnpm-store").exists()


@pytest.mark.parametrize("setting", ["prefix=~/npm", "globalconfig=${HOME}/npm/etc/npmrc"])
def test_npms_global_file_is_found_by_its_settings(user, setting):
    require("npm")
    user.write(user.home / ".npmrc", setting + "\n")
    user.write(user.home / "npm/etc/npmrc", f"ignore-scripts=true\nregistry=https://{HOST}/\n")
    answer = both_ways(user, "npm config get ignore-scripts registry")
    assert answer == f"ignore-scripts=true\nregistry=https://{HOST}/\n"


def test_settings_above_the_project_come_along_or_are_named(user):
    user.project = user.mkdir(user.home / "src/shop")
    user.write("go.mod", "module shop\n")
    work = user.write(user.home / "src/go.work", "use ./shop\n")
    user.write(user.home / "src/uv.toml", f'index-url = "https://{HOST}/simple"\n')
    assert HOST in user.confined("cat", "../uv.toml").stdout
    assert f"--ro {work}" in left_behind(user).values()


def test_variables_that_change_a_build_come_along_or_are_named(user):
    user.write("package.json", "{}")
    user.env.update(GOOS="windows", NODE_ENV="production", NODE_OPTIONS="-r a", MAVEN_ARGS="-Pa")
    assert both_ways(user, "echo $GOOS $NODE_ENV") == "windows production\n"
    assert left_behind(user) == {"$NODE_OPTIONS": "--env NODE_OPTIONS"}
    assert left_behind(user, "--env", "NODE_OPTIONS") == {}


def test_a_heading_that_pip_would_refuse_is_named_with_its_line(user):
    user.write(user.home / ".config/pip/pip.conf", "# mine\n[global\ntimeout = 5\n")
    assert "pip.conf:2: a heading lacks its ]" in user.confined("true").stderr
