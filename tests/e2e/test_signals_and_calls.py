"""No call of a live run waits for the supervisor, so none fails that would not fail outside."""

import json
import textwrap

import pytest
from support.lab import PUBLIC, PUBLIC_6
from support.user import PYTHON, ask, wait_until
from support.wire import Greeter, allow, curl, denials, policy, python, script
from test_kernel import LISTENER

pytest_plugins = ["support.lab"]

# Python's handlers do not restart a call. After EINTR it takes a connection to be under way, as it
# is on any kernel. Each count is of calls that failed, and of signals.
UNDER_A_TIMER = """
import json, signal
signals = 0
def note(*_):
    global signals
    signals += 1
signal.signal(signal.SIGALRM, note)

def failures(times, call):
    failed, before = 0, signals
    signal.setitimer(signal.ITIMER_REAL, PERIOD, PERIOD)
    for _ in range(times):
        try:
            call()
        except OSError:
            failed += 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    return failed, signals - before

def rename():
    os.replace("a", "a")

def dial(host, port):
    with socket.socket() as link:
        link.connect((host, port))
        link.getpeername()
        server.accept()[0].close() if port == 7002 else link.recv(1)

open("a", "w").close()
server = socket.create_server(("127.0.0.1", 7002))
outside = socket.gethostbyname("a.test")
print(json.dumps({
    "rename": failures(10 * TIMES, rename),
    "inside": failures(4 * TIMES, lambda: dial("127.0.0.1", 7002)),
    "host": failures(TIMES, lambda: dial("127.0.0.1", 7001)),
    "out": failures(TIMES, lambda: dial(outside, 7000)),
}))
"""


@pytest.fixture
def redirects(user):
    rows = json.loads(user.corral("doctor", "--json").stdout)["checks"]
    if not any("with the right for sockets" in row["detail"] for row in rows):
        pytest.skip("this kernel's Landlock has no right for sockets, so the supervisor stands in")


@pytest.fixture
def greeters(lab):
    lab.serve("a.test", handler=Greeter, port=7000)
    lab.serve(handler=Greeter, port=7001, address="127.0.0.1")


def count_failures(user, times, period, *flags):
    text = f"TIMES, PERIOD = {times}, {period}\n{UNDER_A_TIMER}"
    flags = [*allow("a.test:7000", "localhost:7001"), *flags]
    return json.loads(python(user, text, flags, timeout=600))


def test_signals_fail_no_connect_and_no_rename(greeters, user, redirects):
    counts = count_failures(user, 400, 0.0005)
    assert all(failed == 0 and signals > 0 for failed, signals in counts.values()), counts


def test_they_do_where_connect_waits_for_the_supervisor(greeters, user):
    user.drop("redirect")
    wait_until(lambda: count_failures(user, 400, 0.0005)["inside"][0] > 0)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["live", "--review", "trace", "socket-right"])
def test_the_rates_that_the_manual_gives(greeters, user, redirects, way):
    if way == "socket-right":
        user.drop(way)
    flags = {"--review": [way], "trace": policy(user, trace=True)}.get(way, [])
    counts = count_failures(user, 5000, 0.01, *flags)
    print(way, counts)
    failing = {name for name, (failed, _) in counts.items() if failed}
    assert failing <= {"live": set(), "--review": {"rename"}}.get(way, set(counts))


def test_a_run_starts_under_another_programs_seccomp_listener(lab, anyone, redirects):
    lab.serve("a.test")
    run = (anyone.corral_path, "run", "--allow", "a.test", "--", "curl", "-sS", "https://a.test")
    assert anyone.run(PYTHON, "-c", LISTENER, *run).stdout == "hello from a.test\n"


def test_a_socket_knows_the_address_that_it_dialled(lab, user, redirects):
    for address in (PUBLIC, PUBLIC_6, "127.0.0.1"):
        lab.serve(handler=Greeter, port=7000, address=address)
    lab.name("a.test")
    dial = f"""
        for host in (socket.gethostbyname("a.test"), "{PUBLIC_6}", "127.0.0.1", "::1"):
            link = connect(host, 7000)
            print(link.getpeername()[:2] == (host, 7000), until(link, b"ready").decode())
    """
    flags = allow("a.test:7000", f"[{PUBLIC_6}]:7000", "localhost:7000")
    assert python(user, dial, flags) == "True 220 ready\n" * 4


@pytest.mark.parametrize("drop", ["", "redirect"])
@pytest.mark.parametrize("flags", [[], allow("a.test")])
def test_a_denied_connection_is_refused_and_recorded_with_its_fix(lab, user, flags, drop):
    user.drop(drop)
    dial = f"""
        for host, port in (("{PUBLIC}", 7000), ("{PUBLIC_6}", 7000), ("127.0.0.1", 4)):
            try:
                connect(host, port)
            except ConnectionRefusedError:
                print("refused")
        try:
            socket.socket(type=socket.SOCK_DGRAM).connect(("{PUBLIC}", 53))
        except OSError as error:
            print(error.strerror)
    """
    assert python(user, dial, flags) == "refused\n" * 3 + "Network is unreachable\n"
    fixes = [event["fix"] for event in denials(user, "connection")]
    assert fixes == [f"--allow {PUBLIC}:7000", f"--allow '[{PUBLIC_6}]:7000'"]


def test_a_run_with_no_network_can_be_given_the_hosts_loopback_later(lab, user):
    lab.serve(port=7000, address="127.0.0.1")
    shell = user.start_confined("sh", flags=["--name", "late"])
    assert ask(shell, "curl -so /dev/null localhost:7000") != 0
    user.corral("allow", "late", "localhost:7000", check=True)
    assert ask(shell, "curl -so /dev/null localhost:7000") == 0


def test_a_published_port_is_not_led_back_to_the_host(lab, user):
    serve = """
        server = socket.create_server(("127.0.0.1", 7003))
        print("ready")
        link = server.accept()[0]
        until(link, b"\\r\\n\\r\\n")
        link.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\ninside")
    """
    flags = ["--publish", "7003", *allow("localhost:7003")]
    corral = user.start_confined(*script(serve), flags=flags)
    assert corral.stdout.readline() == "ready\n"
    assert curl(user, "http://127.0.0.1:7003").stdout == "inside"


def test_a_kernel_without_nftables_gets_the_listener(lab, user):
    lab.serve("a.test")
    without = textwrap.dedent(
        """
        import ctypes, os, sys
        class Test(ctypes.Structure):
            _fields_ = [("at", ctypes.c_uint), ("how", ctypes.c_int), ("a", ctypes.c_uint64 * 2)]
        ALLOW, NO_SUCH_PROTOCOL, EQUAL, NETLINK, NETFILTER = 0x7FFF0000, 0x50000 | 93, 4, 16, 12
        seccomp = ctypes.CDLL("libseccomp.so.2")
        seccomp.seccomp_init.restype = ctypes.c_void_p
        rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
        tests = (Test * 2)(Test(0, EQUAL, (NETLINK,)), Test(2, EQUAL, (NETFILTER,)))
        call = seccomp.seccomp_syscall_resolve_name(b"socket")
        assert seccomp.seccomp_rule_add_array(rules, NO_SUCH_PROTOCOL, call, 2, tests) == 0
        assert seccomp.seccomp_load(rules) == 0
        os.execv(sys.argv[1], sys.argv[1:])
        """
    )
    peer = ("curl", "-sS", "https://a.test")
    run = (user.corral_path, "run", "--allow", "a.test", "--", *peer)
    assert user.run(PYTHON, "-c", without, *run).stdout.startswith("hello from a.test\n")


@pytest.mark.slow
def test_a_port_that_is_used_again_for_another_destination_connects_at_once(user):
    reuse = """
        IP_LOCAL_PORT_RANGE = 51
        proxy = socket.gethostbyname("proxy.corral.internal")
        for count in range(6000):
            with socket.socket() as link:
                link.setsockopt(0, IP_LOCAL_PORT_RANGE, struct.pack("I", 40000 | 40060 << 16))
                link.connect((proxy, 80 + count % 3))
                link.sendall(b"x\\r\\n\\r\\n")
                rest(link)
        names, counts = map(str.split, open("/proc/net/netstat").readlines()[:2])
        print(counts[names.index("TCPSynRetrans")])
    """
    assert python(user, reuse, [], timeout=300) == "0\n"
