"""Real clients need no proxy variable and no set-up, whether TLS is relayed or intercepted."""

import pwd
import subprocess

import pytest
from support.lab import Site
from support.tools import require
from support.user import PYTHON
from support.wire import allow, curl, policy, python, start_nginx

pytest_plugins = ["support.lab"]

JAVA = """
import java.net.URI;
import java.net.http.*;
public class Fetch {
  public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(words[0])).build();
    HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
    URI.create(words[0]).toURL().openStream().transferTo(System.out);
  }
}
"""
GO = """
package main
import ("io"; "net/http"; "os")
func main() {
  response, err := http.Get(os.Args[1])
  if err != nil { panic(err) }
  io.Copy(os.Stdout, response.Body)
}
"""
NODE = "fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))"
STRICT_PYTHON = """
import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
print(urllib.request.urlopen(sys.argv[1], context=context).read().decode(), end="")
"""


def command_for(client, user):
    if client == "java":
        require("javac")
        quick = "-XX:TieredStopAtLevel=1"
        user.run("javac", f"-J{quick}", user.write("Fetch.java", JAVA), check=True)
        return "java", quick, "Fetch"
    if client == "go":
        require("go")
        source = user.write("fetch.go", GO)
        user.run("go", "build", source, env={"CGO_ENABLED": "0"}, check=True, timeout=300)
        return ("./fetch",)
    require("node" if client == "node" else "curl")
    return {
        "curl": ("curl", "-sSL"),
        "bare curl": ("env", "-i", "/usr/bin/curl", "-sSL"),
        "node": ("node", "-e", NODE),
        "python": (PYTHON, "-c", STRICT_PYTHON),
    }[client]


def relayed_and_opened(user):
    return allow("a.test"), policy(user, network=[{"host": "a.test", "paths": ["/**"]}])


@pytest.mark.parametrize(
    "client",
    ["curl", "bare curl", "node", "python", "java", pytest.param("go", marks=pytest.mark.slow)],
)
def test_client_fetches(lab, user, client):
    """The server's CA is known only by the user's own SSL_CERT_FILE."""
    company = lab.other_ca("company-ca")

    class Redirect(Site):
        def respond(self):
            if self.headers["Host"] == "a.test":
                return super().respond()
            self.reply("", 302, Location="https://a.test/")

    lab.serve("a.test", "b.a.test", handler=Redirect, ca=company)
    command = (*command_for(client, user), "https://b.a.test/")
    both = ["a.test", "b.a.test"]
    opened = policy(user, network=[{"host": host, "paths": ["/**"]} for host in both])
    for flags in (allow(*both), opened):
        result = user.confined(*command, flags=flags, env={"SSL_CERT_FILE": str(company.path)})
        assert result.stdout == "hello from a.test\n"
    assert "hello" not in user.confined(*command, flags=allow(*both)).stdout


def test_a_jdk_with_its_own_trust_store_trusts_the_run(lab, user):
    lab.serve("a.test")
    command = (*command_for("java", user), "https://a.test/")
    environment = {"JAVA_HOME": str(user.mkdir(user.folder / "jdk")), "JAVA_TOOL_OPTIONS": "-Xss2m"}
    result = user.confined(
        *command,
        flags=[*relayed_and_opened(user)[1], "--env", "JAVA_TOOL_OPTIONS"],
        env=environment,
    )
    assert result.stdout == "hello from a.test\n" and "-Xss2m -Djavax.net.ssl" in result.stderr


def make_repository(user, path):
    user.sh(
        f"""git init -q source; cd source; echo text >file; git add file
        git -c user.name=A -c user.email=a@a.test commit -qm first
        git clone -q --bare . {path}; git -C {path} update-server-info""",
        cwd=user.folder,
    )


def test_git_clones_over_https(lab, user):
    make_repository(user, start_nginx(lab, user, "a.test") / "x.git")
    for number, flags in enumerate(relayed_and_opened(user)):
        user.confined("git", "clone", "https://a.test/x.git", str(number), flags=flags, check=True)
        assert (user.project / str(number) / "file").read_text() == "text\n"


@pytest.mark.parametrize("port", [22, 443])
def test_git_clones_over_ssh(lab, user, port):
    require("ssh")
    make_repository(user, user.folder / "x.git")
    for key in (user.folder / "host_key", user.project / "key"):
        user.run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key, check=True)
    settings = [f"AuthorizedKeysFile={user.project}/key.pub", "StrictModes=no", "PidFile=none"]
    sshd = ["/usr/sbin/sshd", "-Def", "/dev/null", "-h", user.folder / "host_key", "-p", port]
    lab.name("a.test")
    lab.start(user, *sshd, *(f"-o{setting}" for setting in settings), port=port)
    ssh = "core.sshCommand=ssh -F none -i key -oStrictHostKeyChecking=no -oUserKnownHostsFile=hosts"
    ssh += f" -p {port}"
    url = f"{pwd.getpwuid(user.uid).pw_name}@a.test:{user.folder}/x.git"
    assert user.confined("git", "-c", ssh, "clone", url, flags=allow("a.test:80")).returncode != 0
    user.confined("git", "-c", ssh, "clone", url, flags=allow(f"a.test:{port}"), check=True)
    assert (user.project / "x/file").read_text() == "text\n"


def test_cargo_trusts_the_run(lab, user):
    require("cargo")

    class Registry(Site):
        def respond(self):
            self.reply('{"crates": [], "meta": {"total": 0}}')

    site = lab.serve("a.test", handler=Registry)
    index = user.mkdir("index")
    user.write(index / "config.json", '{"dl": "https://a.test/dl", "api": "https://a.test"}')
    user.sh("git init -q; git add .; git -c user.name=A -c user.email=a@a commit -qm a", cwd=index)
    flags = relayed_and_opened(user)[1]
    user.confined("cargo", "search", "--index", index.as_uri(), "x", flags=flags, check=True)
    assert site.requests[0].path.startswith("/api/v1/crates")


def test_http2_passes_whether_tls_is_relayed_or_opened(lab, user):
    user.write(start_nginx(lab, user, "a.test") / "index.html", "page ")
    fetch = ("https://a.test", "--write-out", "%{http_version}")
    answers = [curl(user, *fetch, flags=flags).stdout for flags in relayed_and_opened(user)]
    assert answers == ["page 2", "page 2"]


def test_tls_is_opened_only_where_a_rule_needs_it(lab, user):
    lab.serve("a.test", "b.test")
    issuers = """
        for host in ("a.test", "b.test"):
            print(connect(host, 443, tls=True).getpeercert()["issuer"][0][0][1].split()[0])
    """
    flags = policy(user, network=[{"host": "a.test", "methods": ["GET"]}, "b.test"])
    assert python(user, issuers, flags).split() == ["corral", "lab-ca"]


@pytest.mark.parametrize("host, rule", [("a.test", "*.test"), ("44.99.0.2", "44.99.0.0/24:443")])
def test_the_ca_is_strict_limited_and_new_for_each_run(lab, user, host, rule):
    lab.serve(host)
    flags = policy(user, network=[{"host": rule, "methods": ["GET"]}])
    save = f"""openssl s_client -connect {host}:443 </dev/null 2>/dev/null | openssl x509 >leaf.pem
        openssl verify -x509_strict -purpose sslserver -CAfile "$SSL_CERT_FILE" leaf.pem >&2
        cat $SSL_CERT_FILE"""
    bundles = [user.confined_sh(save, flags=flags, check=True).stdout for _ in range(2)]
    assert bundles[0] != bundles[1] and "PRIVATE KEY" not in bundles[0]
    assert lab.ca.path.read_text() in bundles[0]
    last = bundles[0][bundles[0].rindex("-----BEGIN") :]
    text = subprocess.check_output(["openssl", "x509", "-noout", "-text"], input=last, text=True)
    assert "Name Constraints: critical" in text
    assert ("DNS:test\n" if host == "a.test" else "IP:44.99.0.0/255.255.255.0") in text


def test_the_bundle_overrides_a_passed_variable_and_carries_no_key(lab, user):
    company = lab.other_ca("company-ca")
    both = user.write(user.folder / "both.pem", company.key.read_text() + company.path.read_text())
    flags = [*allow("a.test"), "--env", "NODE_EXTRA_CA_CERTS"]
    environment = {"NODE_EXTRA_CA_CERTS": str(both)}
    bundle = user.confined_sh('cat "$NODE_EXTRA_CA_CERTS"', flags=flags, env=environment).stdout
    assert company.path.read_text() in bundle and "KEY-----" not in bundle
