"""A real API server with no nodes, and a stand-in for the kubelet that runs one pod under crun.

PYTEST_DONT_REWRITE
"""

import json
import re
import subprocess

import pytest
from support.containers import FIRST_HOST_ID
from support.lab import SYSTEM_BUNDLE
from support.tools import conda_program
from support.user import wait_until

TOKEN = "token-of-the-test-administrator"


@pytest.fixture(scope="session")
def kubectl(scratch):
    """The servers listen on the loopback of the tests' own network."""
    folder = scratch / "cluster"
    folder.mkdir()
    key = folder / "key.pem"
    subprocess.run(["openssl", "genrsa", "-out", key], check=True)
    (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    store = "http://127.0.0.1:2379"
    etcd = f"--data-dir=data --listen-client-urls={store} --advertise-client-urls={store}"
    api = (
        f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1"
        " --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens"
        " --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://cluster.test"
        " --service-account-key-file=key.pem --service-account-signing-key-file=key.pem"
        # Before 1.35, "baseline" allows an unmasked /proc in a user namespace only with this.
        " --feature-gates=UserNamespacesPodSecurityStandards=true"
    )
    client = [conda_program("kubectl"), "--server=https://127.0.0.1:6443", f"--token={TOKEN}"]
    client += [f"--certificate-authority={folder}/apiserver.crt", "--warnings-as-errors"]

    def call(*words, input=None):
        env = {"HOME": str(folder)}
        return subprocess.run(
            [*client, *words], input=input, capture_output=True, text=True, env=env
        )

    with open(folder / "log", "w") as log:
        servers = [
            subprocess.Popen([conda_program(name), *flags.split()], cwd=folder, stderr=log, env={})
            for name, flags in (("etcd", etcd), ("kube-apiserver", api))
        ]
    try:
        wait_until(lambda: call("get", "--raw=/readyz").returncode == 0, seconds=180)
        yield call
    finally:
        for server in servers:
            server.kill()
            server.wait()


def expand(text, variables):
    """As the kubelet does: $(NAME) is a variable, and $$ is a $."""

    def replace(found):
        return "$" if found[0] == "$$" else variables.get(found[1], found[0])

    return re.sub(r"\$\$|\$\(([^)]*)\)", replace, text)


def pod_config(image, exported, index=0, secret=None):
    """The runtime's configuration for one pod of the Job, from the exported objects alone."""
    config_map, _, job = exported["items"]
    pod = job["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    security = container["securityContext"]
    variables = {"PATH": "/usr/bin:/bin", "KUBERNETES_SERVICE_HOST": "cluster.test"}
    for variable in container["env"]:
        if "value" in variable:
            variables[variable["name"]] = expand(variable["value"], variables)
        elif (key := variable["valueFrom"]["secretKeyRef"])["key"] in (secret or {}):
            variables[variable["name"]] = secret[key["key"]]
        else:
            assert key["optional"], key
    variables["JOB_COMPLETION_INDEX"] = str(index)

    config = image.config(*(expand(w, variables) for w in container["command"] + container["args"]))
    assert security["capabilities"] == {"drop": ["ALL"]}
    config["root"]["readonly"] = security["readOnlyRootFilesystem"]
    config["process"].update(
        cwd=container["workingDir"],
        env=[f"{name}={value}" for name, value in variables.items()],
        user={"uid": security["runAsUser"], "gid": security["runAsGroup"]},
        noNewPrivileges=not security["allowPrivilegeEscalation"],
    )
    profile = security["seccompProfile"]["localhostProfile"].removeprefix("corral/")
    if config["process"].pop("apparmorProfile", None) and "appArmorProfile" in security:
        config["process"]["apparmorProfile"] = security["appArmorProfile"]["localhostProfile"]
    linux = config["linux"]
    linux["seccomp"] = json.loads((image.root / "usr/share/corral/container" / profile).read_text())
    if security.get("procMount") != "Unmasked":
        linux["maskedPaths"] = ["/proc/keys"]
    if pod["hostUsers"] is False:
        ids = [{"containerID": 0, "hostID": FIRST_HOST_ID, "size": 65536}]
        linux.update(uidMappings=ids, gidMappings=ids)
        linux["namespaces"].append({"type": "user"})

    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "bind"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        source = volumes[mount["name"]].get("configMap")
        assert source in (None, {"name": config_map["metadata"]["name"]})
        files = config_map["data"] if source else None
        config["mounts"].append(image.volume(mount["mountPath"], files, FIRST_HOST_ID, not source))
    for name, text in (("hostname", "pod\n"), ("resolv.conf", "nameserver 127.0.0.1\n")):
        config["mounts"].append(image.file(f"/etc/{name}", text))
    return config


def join_lab(image, config, lab):
    """Puts the pod in the test's network, with the lab's names and CA."""
    config["linux"]["namespaces"].remove({"type": "network"})
    # Only the owner of a network may mount a new /sys.
    config["mounts"] = [mount for mount in config["mounts"] if mount["type"] != "sysfs"]
    for path, source in (("/etc/hosts", lab.hosts), (SYSTEM_BUNDLE, lab.ca.path)):
        config["mounts"].append(image.file(path, source.read_text()))
    return config
