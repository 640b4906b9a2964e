"""Through squid, with a password, to a server that the host cannot even resolve."""

import pytest
from support.lab import PRIVATE
from support.wire import allow, curl

pytest_plugins = ["support.lab"]

PROXY = f"http://ann:p%40ss@{PRIVATE}:3128"
CHECK_PASSWORD = """#!/bin/sh
while read login; do [ "$login" = "ann p@ss" ] && echo OK || echo ERR; done
"""


@pytest.fixture
def squid(lab, user):
    folder = user.mkdir(user.folder / "squid")
    settings = f"""
        http_port 3128
        visible_hostname squid.test
        hosts_file {user.write(folder / "hosts", "44.99.0.2 a.test b.test")}
        dns_nameservers 127.0.0.1
        auth_param basic program {user.write(folder / "check", CHECK_PASSWORD, 0o755)}
        acl known proxy_auth REQUIRED
        acl tls port 443
        http_access deny CONNECT !tls
        http_access allow known
        access_log stdio:{folder}/access.log
        cache_log {folder}/cache.log
        cache deny all
        cache_mem 0
        pinger_enable off
        pid_filename none
    """
    path = user.write(folder / "squid.conf", settings.replace("\n        ", "\n"))
    lab.start(user, "/usr/sbin/squid", "-Nf", path, address=PRIVATE, port=3128)
    user.env.update(HTTPS_PROXY=PROXY, http_proxy=PROXY)


def serve_behind_proxy(lab, **options):
    site = lab.serve("a.test", "b.test", **options)
    lab.forget("a.test", "b.test")
    return site


def test_connections_go_through_the_proxy_under_the_same_rules(lab, user, squid):
    company = lab.other_ca("company-ca")
    user.env.update(SSL_CERT_FILE=str(company.path), KEY="real-value")
    site = serve_behind_proxy(lab, ca=company)
    plain = serve_behind_proxy(lab, port=80)
    urls = ("https://a.test", "http://a.test/1", "http://a.test/2", "https://b.test")
    assert curl(user, *urls, flags=allow("a.test")).stdout == "hello from a.test\n" * 3
    assert "squid" in plain.requests[1].headers["Via"]

    use = 'env; curl -sS -H "Authorization: $KEY" https://a.test'
    inside = user.confined_sh(use, flags=["--secret", "KEY@a.test"], check=True).stdout
    assert site.requests[-1].headers["Authorization"] == "real-value" and "p%40ss" not in inside

    lab.name("a.test", PRIVATE)
    assert "a private address" in curl(user, "http://a.test", flags=allow("a.test")).stdout


def test_a_wrong_password_is_explained_and_no_proxy_goes_direct(lab, user, squid):
    site = lab.serve("a.test")
    wrong = {"HTTPS_PROXY": PROXY.replace("p%40ss", "wrong")}
    assert curl(user, "https://a.test", flags=allow("a.test"), env=wrong).returncode != 0
    assert "check the user and password" in user.corral("log").stdout
    assert site.connections == 0
    direct = {**wrong, "NO_PROXY": "example.com, .test"}
    assert "hello" in curl(user, "https://a.test", flags=allow("a.test"), env=direct).stdout


def test_a_proxy_of_another_kind_stops_a_launch_that_needs_it(user):
    environment = {"HTTPS_PROXY": "socks5://ann:hunter2@127.0.0.1:1080"}
    result = user.confined("true", flags=allow("a.test"), env=environment)
    assert result.returncode == 125 and "$HTTPS_PROXY" in result.stderr
    assert "hunter2" not in result.stderr
    assert user.confined("true", env=environment).returncode == 0
