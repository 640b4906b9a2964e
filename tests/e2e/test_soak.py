"""Under steady work, corral's processes keep the memory and descriptors that they had."""

import os
import time
from pathlib import Path

import pytest
from support import namespace
from support.lab import PUBLIC
from support.records import LiveRun
from support.user import wait_until
from support.wire import allow, gateway_of, script, status_of

pytest_plugins = ["support.lab"]

REAL = "sk-real-0123456789abcdef"
NAMES_IN_A_RECORD = 2000

# Each line of input asks for a number of lookups, and of rounds with a pause after each.
WORK = f"""
import itertools, subprocess
context, numbers = ssl.create_default_context(), itertools.count()

def refused(action, *arguments):
    try: action(*arguments)
    except OSError: return
    raise AssertionError(arguments)

def fetch(link):
    link.request("GET", "/", headers={{"Authorization": "Bearer " + os.environ["KEY"]}})
    assert link.getresponse().read().startswith(b"hello")
    return link

def look_up_a_new_name():
    refused(socket.gethostbyname, f"n{{next(numbers)}}.test")

def round():
    fetch(http.client.HTTPConnection("relayed.test")).close()
    fetch(http.client.HTTPSConnection("relayed.test", context=context)).close()
    fetch(fetch(http.client.HTTPSConnection("opened.test", context=context))).close()
    with connect("opened.test", 443) as abandoned: abandoned.send(hello("opened.test")[:40])
    look_up_a_new_name()
    refused(connect, "{PUBLIC}", 81)
    subprocess.run("rm -rf d; mkdir d; echo x >d/a; mv d/a d/b; true &", shell=True, check=True)

for line in sys.stdin:
    lookups, rounds, pause = map(float, line.split())
    for _ in range(int(lookups)): look_up_a_new_name()
    for _ in range(int(rounds)): round(); time.sleep(pause)
    print("done")
"""


class Soak:
    def __init__(self, lab, user):
        if not namespace.IS_ROOT:
            pytest.skip("only root can count the descriptors of init and the gateway")
        lab.serve("relayed.test", port=80)
        self.site = lab.serve("relayed.test", "opened.test")
        flags = [*allow("relayed.test"), "--secret", "KEY@opened.test"]
        self.corral = user.start_confined(
            *script(WORK), flags=flags, env={"KEY": REAL}, stderr=None
        )
        self.work(rounds=1)
        pid, gateway = self.corral.pid, gateway_of(self.corral)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        named = {Path(f"/proc/{it}/comm").read_text().strip(): int(it) for it in children}
        self.pids = {"supervisor": pid, "gateway": gateway}
        self.pids |= {name: named[f"corral-{name}"] for name in ("init", "broker")}

    def work(self, lookups=0, rounds=0, pause=0):
        print(lookups, rounds, pause, file=self.corral.stdin, flush=True)
        assert self.corral.stdout.readline() == "done\n"
        assert self.site.requests[-1].headers["Authorization"] == f"Bearer {REAL}"
        self.site.requests.clear()

    def descriptors(self):
        return {name: len(os.listdir(f"/proc/{pid}/fd")) for name, pid in self.pids.items()}

    def kilobytes(self):
        """Heap and stacks. The pages of files come and go with the machine's other work."""
        return {name: int(status_of(pid)["RssAnon"][:-3]) for name, pid in self.pids.items()}

    def settle_at(self, most):
        def is_back():
            return all(count <= most[name] for name, count in self.descriptors().items())

        wait_until(is_back, lambda: f"{self.descriptors()}, from {most}")


def test_rounds_of_work_leave_no_descriptor_behind(lab, user):
    soak = Soak(lab, user)
    first = soak.descriptors()
    soak.work(rounds=20)
    # The last connections may have been open at the first count, and the guard starts late.
    soak.settle_at({name: count + 8 for name, count in first.items()})


@pytest.mark.unsanitized
def test_the_guard_forgets_folders_that_are_gone(user):
    """It has seen them once it holds the last one's config. Long paths make what it keeps show."""
    deep = user.mkdir("/".join(["d" * 250] * 14))
    run = LiveRun(user, cwd=deep)

    def churn():
        assert run.ask("mkdir $(seq 200) && git init -q --template= z; echo $?") == "0"
        config = "printf '[core]\\npager = x\\n' >>z/.git/config"
        run.ask(f"{config}; until test -L z/.git/config; do sleep 0.02; done; rm -r *; echo")
        return int(status_of(run.process.pid)["RssAnon"][:-3])

    sizes = [churn() for _ in range(7)]
    assert sizes[-1] - sizes[1] < 2000, sizes


@pytest.mark.slow
def test_twenty_minutes_of_work_leave_memory_and_descriptors_flat(lab, user):
    soak = Soak(lab, user)
    soak.work(lookups=NAMES_IN_A_RECORD, rounds=400, pause=0.1)  # past the record's cap
    soak.work(rounds=1, pause=2)
    descriptors, memory = soak.descriptors(), soak.kilobytes()
    print(f"at the start: {descriptors} descriptors, {memory} KB")
    start, rounds = time.monotonic(), 0
    while (seconds := time.monotonic() - start) < 20 * 60:
        soak.work(rounds=200, pause=0.25)
        rounds += 200
        soak.settle_at(descriptors)
        print(f"{seconds:.0f} s, {rounds} rounds: {soak.descriptors()}, {soak.kilobytes()} KB")
    for name, now in soak.kilobytes().items():
        # TLS buffers of many sizes take a while to find their places in the gateway's heap.
        assert now <= memory[name] + (512 if name == "gateway" else 128), name
