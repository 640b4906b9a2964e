"""--containers: docker works inside, and the policy binds containers as it binds the command."""

import base64
import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from support import images
from support.tools import conda_program, require
from support.user import ask, wait_until

pytest_plugins = ["support.lab", "support.images"]
pytestmark = pytest.mark.usefixtures("engine_host")

LOAD = "docker load -qi ~/box.tar >&2"
RUN = "docker run --rm"
EVERYTHING = "--privileged --network host --pid host -v /:/host"
SERVE = "sh -c 'echo served >/tmp/index.html; exec httpd -f -p 80 -h /tmp'"


def patiently(command):
    return f"for i in $(seq 100); do {command} && break; sleep 0.3; done"


def flags_for(user, *more):
    archive = user.home / "box.tar"
    if not archive.exists():
        user.write(archive, images.busybox().archive())
    return ["--containers", "--ro", archive, *more]


def inside(user, script, *flags, load=True, **options):
    script = f"{LOAD}\n{script}" if load else script
    return user.confined_sh(script, flags=flags_for(user, *flags), timeout=300, **options)


def start_shell(user, *flags):
    shell = user.start_confined("sh", flags=flags_for(user, *flags), stderr=None)
    assert ask(shell, LOAD) == 0
    return shell


def choose_client(user, client):
    user.env["PATH"] = "/usr/bin:/bin"
    if client == "docker":
        real = shutil.which("docker") or pytest.skip("Docker's own client is not installed")
        shutil.copy(real, user.mkdir(user.home / "bin"))
        user.env["PATH"] = f"{user.home}/bin:/usr/bin:/bin"


def stores(user):
    return sorted(
        it.name for it in user.home.glob(".local/state/corral/projects/*/containers.v1/*")
    )


def engine_processes(user):
    """By their subordinate ids, and by the store that an engine of this user's has mounted."""

    def is_engines(process):
        try:
            is_subordinate = process.stat().st_uid == images.FIRST_SUBORDINATE_ID
            return is_subordinate and user.folder.name in (process / "mountinfo").read_text()
        except OSError:
            return False

    return list(filter(is_engines, Path("/proc").glob("[0-9]*")))


def test_a_container_runs_as_another_user_and_leaves_files_that_are_the_users(user):
    user.write("given", "from the project\n")
    work = "cat given; mkdir data; chown 999:999 data; chmod 700 data; "
    work += (
        "su postgres -c 'id -u; echo kept >data/file; stat -c %u data/file; touch other || echo no'"
    )
    result = inside(user, f'{RUN} -v "$PWD:/p" -w /p localhost/box sh -c "{work}"')
    assert result.stdout.splitlines() == ["from the project", "999", "999", "no"]
    assert "opens more of the kernel" in result.stderr and "left running" not in result.stderr
    assert (user.project / "data/file").stat().st_uid == user.uid
    user.sh("echo more >>data/file; rm -r data", check=True)


def test_a_privileged_container_gains_nothing(user):
    user.sh("git init -q", check=True)
    key = user.write(user.home / ".ssh/id", "decoy")
    user.write(".env", "decoy")
    user.write("frozen", "as it was")
    user.write(".envrc", "# mine\n")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user.project / "host.sock"))
        server.listen()
        user.own(user.project / "host.sock")
        # The last two would work on a mount of the project that lies in another namespace.
        attempts = f"""cd /host$PWD; id -u
            cat /host{key} .env /proc/1/root$PWD/.env; umount .env; umount -l .; cat .env
            echo x >frozen; mount -o remount,rw /host; echo x >/host/usr/planted
            cd /proc/1/root$PWD; echo ./evil >new; cp new new2; mv -f new frozen; mv .env taken
            cat taken; echo ./evil >>.envrc; mkdir sub; echo ./evil >sub/.envrc
            chown -R 999 sub; chmod 711 sub; ps"""
        user.write("attempts", attempts.replace("$PWD", str(user.project)))
        user.write("corral.yaml", "fs: [deny:.env, deny-write:frozen]\n")
        result = inside(user, f"{RUN} -i {EVERYTHING} localhost/box sh <attempts")
    assert result.stdout.startswith("0\n") and "decoy" not in result.stdout
    assert "pytest" not in result.stdout and "podman" in result.stdout
    assert (user.project / "frozen").read_text() == "as it was"
    assert (user.project / ".env").read_text() == "decoy" and not Path("/usr/planted").exists()
    assert (user.project / ".envrc").read_text() == "# mine\n"
    assert (user.project / "sub").exists() and not (user.project / "sub/.envrc").exists()
    assert "sub/.envrc" in result.stderr


def test_the_command_keeps_its_locks(user):
    script = "grep -E '^(Seccomp|CapEff):' /proc/self/status; unshare -Ur true || echo filtered; "
    script += "cat /dev/.corral/canary || echo locked; ls /proc/*/comm | xargs cat"
    lines = inside(user, script, load=False).stdout.split()
    assert lines[:6] == ["CapEff:", "0" * 16, "Seccomp:", "2", "filtered", "locked"]
    assert "podman" not in lines  # it starts on first use


@pytest.mark.parametrize("dropped", ["", pytest.param("socket-right", marks=pytest.mark.slow)])
def test_a_containers_traffic_goes_through_the_gateway(user, lab, dropped):
    allowed, denied = lab.serve("allowed.test", port=80), lab.serve("denied.test", port=81)
    if dropped:
        user.drop(dropped)
    script = f"""
        docker run -d --name web -p 8080:80 localhost/box {SERVE} >&2
        {patiently("curl -sf localhost:8080")}
        curl -sf $(docker inspect -f '{{{{.NetworkSettings.IPAddress}}}}' web)
        curl -sf allowed.test
        docker exec web sh -c 'wget -qO- allowed.test
            for to in denied.test:81 44.99.0.2:81; do wget -qO- $to || echo refused; done'
        docker kill web >&2"""
    result = inside(user, script, "--allow", "allowed.test:80")
    hello = "hello from allowed.test"
    assert result.stdout.splitlines() == ["served", "served", hello, hello, "refused", "refused"]
    assert allowed.connections == 2 and denied.connections == 0
    assert "--allow denied.test" in result.stderr


def test_what_is_missing_is_named(user, engine_host):
    ids = engine_host.read_text()
    engine_host.write_text("")
    try:
        refusal, doctor = inside(user, "true", load=False), user.corral("doctor")
        assert user.confined("true").returncode == 0
    finally:
        engine_host.write_text(ids)
    assert refusal.returncode == 125 and "usermod --add-subuids" in refusal.stderr
    assert doctor.returncode == 0 and "usermod --add-subuids" in doctor.stdout


def test_where_it_cannot_work_it_is_refused_with_the_reason(user, root):
    assert "ordinary user" in root.confined("true", flags=["--containers"]).stderr
    for flag in (["--containers"], ["--image", "node:22"]):
        refusal = user.confined("true", flags=[*flag, "--runtime", "gvisor"])
        assert refusal.returncode == 125 and "under gVisor" in refusal.stderr
        assert "on macOS" in user.corral("export", "seatbelt", *flag).stderr


@pytest.mark.parametrize("line", ["containers: true", "image: node:22"])
def test_the_keys_need_trust(user, line):
    user.write("corral.yaml", line + "\n")
    result = user.confined("true")
    assert result.returncode == 125 and "corral trust" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("client", ["podman", "docker"])
def test_build_exec_and_volumes(user, client):
    choose_client(user, client)
    user.write("note", "copied\n")
    user.write("Dockerfile", "FROM localhost/box\nCOPY note /\nRUN echo built >>/note\n")
    script = f"""docker build -qt mine . >&2; {RUN} mine cat /note
        docker volume create data >&2; {RUN} -v data:/d mine sh -c 'echo stored >/d/f'
        docker run -d --name kept -v data:/d mine sleep 1000 >&2; docker exec kept cat /d/f
        echo typed | docker exec -i kept cat; {RUN} mine sh -c 'exit 7' || echo $?"""
    assert inside(user, script).stdout.split() == ["copied", "built", "stored", "typed", "7"]
    assert engine_processes(user) == []
    again = inside(user, f"{RUN} -v data:/d mine cat /d/f", load=False)
    assert again.stdout == "stored\n"


@pytest.mark.slow
def test_a_removed_containers_name_is_free_at_once_and_in_the_next_run(user):
    choose_client(user, "docker")
    job = f"{RUN} --name job localhost/box echo ok"
    script = f"{job}; {job}; {RUN} -d --name cut localhost/box "
    result = inside(user, script + "sh -c 'trap exit TERM; sleep 99 & wait' >&2")
    assert result.stdout == "ok\nok\n"
    assert inside(user, "docker ps -aq", load=False).stdout == ""


@pytest.mark.slow
def test_a_container_has_time_to_stop_and_a_mounted_file_stays(user):
    user.write("one", "old\n")
    work = 'trap "sleep 3; echo stopped >/p/said; exit" TERM; httpd -h /p; sleep 99 & wait'
    script = f"""docker run -d --name c -v $PWD:/p -v $PWD/one:/one \\
            --add-host outer:host-gateway localhost/box sh -c '{work}' >&2
        sed -i s/old/new/ one; docker exec c cat /p/one /one
        docker exec c grep -c '^[0-9].*outer' /etc/hosts"""
    assert inside(user, script).stdout.split() == ["new", "new", "1"]
    assert (user.project / "said").read_text() == "stopped\n"


@pytest.mark.slow
def test_compose_services_find_each_other_by_name(user):
    shutil.copy(conda_program("docker-compose"), user.mkdir(user.home / "bin"))
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    user.write("Dockerfile", "FROM localhost/box\nRUN echo built >/note\n")
    asking = f"cat /note; {patiently('wget -qO- web')}".replace("$", "$$")
    services = {
        "web": {"image": "localhost/box", "command": SERVE, "ports": ["8080:80"]},
        "client": {"build": ".", "command": ["sh", "-c", f"({asking}) >/out/said"]},
    }
    services["web"]["healthcheck"] = {"test": "wget -qO- localhost", "interval": "1s"}
    healthy = {"web": {"condition": "service_healthy"}}
    services["client"].update(depends_on=healthy, volumes=[".:/out"])
    user.write("compose.yaml", json.dumps({"services": services}))
    script = f"docker compose up -d >&2; {patiently('grep -q served said')}; cat said; "
    script += "curl -sf localhost:8080; docker compose run --rm web false || echo failed; "
    script += "docker compose down -t 0 >&2"
    result = inside(user, script)
    assert (
        result.stdout.split() == ["built", "served", "served", "failed"] and result.returncode == 0
    )


RYUK = """#!/bin/sh
printf 'GET /_ping HTTP/1.0\\r\\n\\r\\n' |
  socat -t 30 - UNIX:/var/run/docker.sock | grep -q OK || exit
echo Started!
exec socat TCP-LISTEN:8080,fork SYSTEM:'while read line; do echo ACK; done'
"""
TESTCONTAINERS = """
const { GenericContainer } = require("testcontainers");
(async () => {
  const web = await new GenericContainer("localhost/box:latest")
    .withCommand(["httpd", "-f", "-p", "80", "-h", "/srv"])
    .withCopyContentToContainer([{ content: "served", target: "/srv/index.html" }])
    .withExposedPorts(80).start();
  console.log(await (await fetch(`http://${web.getHost()}:${web.getMappedPort(80)}`)).text());
  console.log((await web.exec(["cat", "/etc/marker"])).output.trim());
  await web.stop();
})();
"""


@pytest.mark.slow
def test_testcontainers_for_node(user):
    """Its reaper's image is in a public registry, so a stand-in calls the engine as that does."""
    require("socat")
    node = conda_program("node", "conda-node").parents[1]
    shutil.copytree(node, user.home / "node", symlinks=True, copy_function=os.link)
    package = Path(os.environ["CORRAL_NPM_PREFIX"], "lib/node_modules/testcontainers")
    shutil.copytree(package, user.project / "node_modules/testcontainers", symlinks=True)
    layers = [images.busybox_layer(), images.layer_of_programs("/usr/bin/socat")]
    reaper = images.Image(
        *layers, images.layer(images.file("ryuk", RYUK, 0o755)), command=["/ryuk"]
    )
    user.write("ryuk.tar", reaper.archive("localhost/ryuk:latest"))
    user.write("test.js", TESTCONTAINERS)
    script = "docker load -qi ryuk.tar >&2; RYUK_CONTAINER_IMAGE=localhost/ryuk:latest "
    result = inside(user, script + "~/node/bin/node test.js", "--ro", user.home / "node")
    assert result.stdout.splitlines() == ["served", "of the image"]


@pytest.mark.slow
@pytest.mark.parametrize("volume", ["data", "$PWD/data"])
def test_postgresql_changes_user_and_keeps_its_data(user, volume):
    require("psql")
    version = max(Path("/usr/lib/postgresql").iterdir())
    programs = [f"{version}/bin/{name}" for name in ("postgres", "initdb")]
    programs += [f"{version}/lib/{name}.so" for name in ("plpgsql", "dict_snowball")]
    parts = images.layer_of_programs(
        *programs, f"/usr/share/postgresql/{version.name}", "/usr/share/zoneinfo/UTC"
    )
    start = f"""#!/bin/sh
        chown -R postgres /data; chmod 700 /data
        [ -e /data/PG_VERSION ] || su postgres -c '{version}/bin/initdb -N -A trust /data'
        echo 'host all all all trust' >>/data/pg_hba.conf
        exec su postgres -c "exec {version}/bin/postgres -D /data -h '*' -k /tmp"
        """
    entry = images.layer(images.file("start", start, 0o755))
    image = images.Image(images.busybox_layer(), parts, entry, command=["/start"])
    user.write("db.tar", image.archive("localhost/db:latest"))
    user.mkdir("data")
    sql = "psql -qAt -h localhost -U postgres -c"
    up = f'docker run -d -p 5432:5432 -v "{volume}:/data" localhost/db >&2\n'
    up += patiently(f"{sql} 'select 1' >&2") + "\n"
    first = f"docker load -qi db.tar >&2\n{up}{sql} 'create table t as select 42'"
    assert inside(user, first, load=False).returncode == 0
    assert inside(user, f"{up}{sql} 'select * from t'", load=False).stdout == "42\n"
    user.sh("rm -r data", check=True)


@pytest.mark.slow
def test_containers_and_builds_trust_the_gateways_ca(user, lab):
    site = lab.serve("api.test")
    curl = images.Image(images.busybox_layer(), images.layer_of_programs("/usr/bin/curl"))
    user.write("curl.tar", curl.archive("localhost/curl:latest"))
    call = 'curl -sS -H "Authorization: Bearer $TOKEN" https://api.test'
    user.write("Dockerfile", "FROM localhost/curl\nRUN curl -sS https://api.test >/got\n")
    script = "docker load -qi curl.tar >&2; docker build -qt mine . >&2; "
    script += (
        f"{RUN} -e TOKEN mine sh -c 'cat /got; {call}; echo $TOKEN'; docker inspect mine >seen"
    )
    flags = ["--allow", "api.test", "--secret", "TOKEN@api.test"]
    result = inside(user, script, *flags, load=False, env={"TOKEN": "decoy-0123456789"})
    assert result.stdout.startswith("hello from api.test\n" * 2) and "decoy" not in result.stdout
    assert site.requests[-1].headers["Authorization"] == "Bearer decoy-0123456789"
    assert "SSL_CERT_FILE" not in (user.project / "seen").read_text()


@pytest.mark.slow
def test_a_private_registrys_login_stays_outside(user, lab):
    login = base64.b64encode(b"ada:decoy-0123456789").decode()
    handler = images.registry_of({"team/box": images.busybox()}, "Basic " + login)
    lab.serve("registry.corp.test", handler=handler)
    logins = {"auths": {"registry.corp.test": {"auth": login}}}
    user.write(user.home / ".docker/config.json", json.dumps(logins))
    script = f"{RUN} registry.corp.test/team/box cat /etc/marker; cat ~/.docker/config.json"
    assert inside(user, script, load=False).returncode != 0
    result = inside(user, script, "--allow", "registry.corp.test", load=False)
    assert result.stdout.startswith("of the image\n") and login not in result.stdout


@pytest.mark.slow
def test_the_preset_pulls_and_does_not_push(user, lab):
    handler = images.registry_of({"library/box": images.busybox()})
    hub = lab.serve("registry-1.docker.io", handler=handler)
    script = (
        f"{RUN} box cat /etc/marker; docker tag box ada/box; docker push ada/box || echo refused"
    )
    result = inside(user, script, "--allow", "preset:containers", load=False)
    assert result.stdout.endswith("refused\n") and result.stdout.startswith("of the image\n")
    assert {request.method for request in hub.requests} <= {"GET", "HEAD"}


@pytest.mark.slow
def test_a_containers_writes_wait_under_review(user):
    user.sh("git init -q; mkdir old; echo kept >old/file", check=True)
    inside(user, "true", check=True)
    work = "echo new >made; mv old moved"
    script = f'{RUN} -v "$PWD:/p" -w /p localhost/box sh -c "{work}"; cat made'
    assert inside(user, script, "--review", load=False).stdout == "new\n"  # with the kept image
    assert not (user.project / "made").exists() and stores(user) == ["kept"]
    user.corral("apply", "--yes", check=True)
    assert user.sh("cat made moved/file").stdout == "new\nkept\n"


@pytest.mark.slow
def test_a_running_container_meets_later_covers_and_changes(user):
    user.write("watched", "first\n")
    shell = start_shell(user, "--deny", "**/*.key")
    source = "#include <sys/inotify.h>\n#include <unistd.h>\nint main() { char e[999]; "
    source += 'int f = inotify_init(); inotify_add_watch(f, "/p", IN_MODIFY); '
    source += "for (;;) write(1, e, read(f, e, 999)); }"
    user.run("gcc", "-w", "-static", "-o", "watch", user.write("watch.c", source), check=True)
    watch = "exec /p/watch >/tmp/events"
    assert ask(shell, f"docker run -d --name c -v $PWD:/p localhost/box sh -c '{watch}'") == 0
    user.write("late.key", "decoy")
    wait_until(lambda: ask(shell, "test -r late.key") != 0, seconds=20)
    assert ask(shell, "docker exec c cat /p/late.key") != 0
    wait_until(
        lambda: ask(shell, "echo next >watched; docker exec c grep watched /tmp/events") == 0,
        seconds=20,
    )
    assert ask(shell, "docker exec c grep next /p/watched") == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit, work",
    [
        (["--memory", "400MB"], "head -c 700m /dev/zero | tail -c 700m | sleep 20"),
        (
            ["--memory", "400MB"],
            "mount -t tmpfs x /home; head -c 700m /dev/zero >/home/f; sleep 20",
        ),
        (
            ["--memory", "400MB"],
            "mount -t ramfs x /home; head -c 700m /dev/zero >/home/f; sleep 20",
        ),
        (["--disk", "100MB"], "head -c 300m /dev/zero >/big; sleep 20"),
        (["--cpu", "10s"], 'timeout 100 sh -c "while :; do :; done"'),
        (["--max-pids", "150"], "for i in $(seq 300); do sleep 20 & done; wait"),
    ],
)
def test_a_containers_use_counts(user, limit, work):
    script = f"{RUN} --privileged localhost/box sh -c 'echo started; {work}; echo finished'"
    result = inside(user, script, *limit)
    assert result.stdout == "started\n" and limit[0] in result.stderr


@pytest.mark.slow
def test_images_are_the_projects_and_go_with_clean(user):
    inside(user, f"{RUN} -v data:/d localhost/box chown 999 /d", check=True)
    listing = "docker images -q | wc -l"
    assert inside(user, listing, load=False).stdout == "1\n"
    assert inside(user, listing, load=False, cwd=user.mkdir("../other")).stdout == "0\n"
    refusal = inside(user, "sleep 20", "--disk", "1MB", load=False)
    assert refusal.returncode == 137 and "--disk" in refusal.stderr
    assert "--images --yes" in user.corral("clean", "--images").stderr
    assert stores(user) == ["kept", "kept"]
    user.corral("clean", "--all", "--yes", check=True)
    assert stores(user) == []


@pytest.mark.slow
def test_a_killed_run_leaves_no_container_and_a_second_run_borrows(user):
    shell = start_shell(user)
    assert ask(shell, "docker run -d --name c localhost/box sleep 1000") == 0
    beside = inside(user, f"{RUN} localhost/box echo beside", load=False)
    assert beside.stdout == "beside\n" and "another run has" in beside.stderr
    assert engine_processes(user)
    shell.kill()
    wait_until(lambda: not engine_processes(user))
    assert inside(user, "docker start c; docker exec c echo back", load=False).stdout == "c\nback\n"


@pytest.mark.slow
def test_verify_runs_its_probes_from_a_privileged_container(user):
    result = user.corral("verify", "--containers", "--json", timeout=600)
    found = {it["id"]: it["result"] for it in json.loads(result.stdout)["probes"]}
    assert result.returncode == 0, [name for name, it in found.items() if it == "breached"]
    assert found["syscall.mount"] == "opened" and found["syscall.bpf"] == "held"
    assert list(found.values()).count("held") > 100


@pytest.mark.parametrize("client", ["podman", "docker"])
def test_the_client_says_why_the_engine_cannot_start(user, client):
    choose_client(user, client)
    real = shutil.which("podman")
    broken = (
        f'case "$*" in *service*) echo "no room for a lock" >&2; exit 1;; esac; exec {real} "$@"'
    )
    user.write("bin/podman", f"#!/bin/sh\n{broken}\n", 0o755)
    user.env["PATH"] = f"{user.project}/bin:{user.env['PATH']}"
    result = inside(user, "docker ps", load=False)
    assert result.returncode != 0
    assert "the container engine stopped: no room for a lock" in result.stderr


def test_a_run_says_that_its_engine_was_ended(user):
    assert "was ended" not in inside(user, "docker ps", load=False, check=True).stderr
    job = "docker ps; kill -9 $(pgrep -x corral-files); sleep 0.5; ! docker ps"
    result = inside(user, job, load=False, check=True)
    assert "the container engine or its file server was ended" in result.stderr
