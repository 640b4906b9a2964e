"""What the project and the terminal lead to is there inside too."""

import shutil

import pytest
from support.tools import conda_program, require
from support.user import PYTHON, SYSTEM_PATH
from test_setup_git import both_ways, left_behind

pytest_plugins = ["support.lab"]


def script(user, path, text):
    return user.write(user.home / path, f"#!/bin/sh\n{text}\n", 0o755)


@pytest.mark.parametrize("link", ["work", ".config", "../elsewhere"])
def test_a_project_entered_through_a_link(anyone, link):
    disk = anyone.write(anyone.folder / "disk/shop/file", "here\n").parents[1]
    anyone.write(disk / "other", "decoy")
    entered = anyone.link((anyone.home / link).resolve(), disk) / "shop"
    options = dict(cwd=entered, env={"PWD": str(entered)})

    assert both_ways(anyone, "pwd; cat $PWD/file", **options) == f"{entered}\nhere\n"
    anyone.only_unconfined(f"cat {entered.parent}/other", **options)


def test_the_homes_link_to_a_project_is_there_however_it_was_entered(user):
    project = user.write(user.folder / "disk/shop/file", "here\n").parent
    user.link(user.home / "work", project.parent)

    assert both_ways(user, "cat ~/work/shop/file", cwd=project) == "here\n"


def test_a_loopback_name_reaches_a_server_inside_unless_a_rule_names_it(user, lab):
    port = lab.serve("shop.test", address="127.0.0.1", port=0).port
    lab.name("far.test")
    serve = f"import socket; s = socket.create_server(('', {port}));"
    serve += f"socket.create_connection(('shop.test', {port})); print(open('/etc/hosts').read())"

    assert "far.test" not in user.confined(PYTHON, "-c", serve, check=True).stdout

    allowed = ["--allow-private", f"shop.test:{port}"]
    assert "hello from" in user.confined("curl", f"shop.test:{port}", flags=allowed).stdout


def test_descriptors_named_among_the_arguments(anyone):
    anyone.write(anyone.home / "outside", "from a file\n")
    run = f"{anyone.corral_path} run --"
    result = anyone.run(
        "bash",
        "-ec",
        f"""{run} cat <(echo one) <(echo two) /dev/fd/5 5<~/outside
        {run} dd if=<(echo three) of=>(cat) status=none | cat
        {run} sh -c 'echo four >$0; ! echo planted >/dev/fd/7' /dev/fd/6 6>~/written 7>>~/outside
        {run} sh -c 'echo planted >$0 || true' /dev/fd/5 5<~/outside
        cat ~/written ~/outside""",
    )

    assert result.stdout == "one\ntwo\nfrom a file\nthree\nfour\nfrom a file\n"


def test_a_folder_is_not_passed_as_a_descriptor(user):
    result = user.sh(f"{user.corral_path} run -- ls /dev/fd/5/ 5<~")

    assert result.returncode == 125 and "descriptor 5 is a folder" in result.stderr


def test_chown_fails_as_it_does_outside(user):
    user.write("file")
    attempt = "chown $(id -u):$(id -g) file; chown 0 file 2>&1 || chgrp 0 file 2>&1 || true"

    assert both_ways(user, attempt).count("Operation not permitted") == 2


@pytest.mark.parametrize("flags", [[], ["--nested"]])
def test_fakeroot(user, flags):
    require("fakeroot")
    user.sh("touch file; tar -cf root.tar --owner=root --group=root file", check=True)
    build = "tar -xf root.tar; install -o daemon file copy; stat -c %U copy"

    assert user.confined("fakeroot", "sh", "-ec", build, flags=flags).stdout == "daemon\n"


def test_runs_do_not_share_process_ids(anyone):
    ids = {anyone.confined_sh("echo $$", check=True).stdout for _ in range(3)}

    assert len(ids) > 1


@pytest.mark.parametrize("name", ["egg.yaml", "egg.yml"])
def test_another_tools_egg_file_is_no_policy(user, name):
    user.write(name, "name: lib\nversion: 0.1.0\nfiles: [mod.ts]\n")
    user.confined("true", check=True)
    user.corral("init", check=True)
    user.confined("true", check=True)

    (user.project / "corral.yaml").unlink()
    user.write(name, "name: ours\ndenny: [.env]\n")
    assert user.confined("true").returncode == 125


def test_version_files_and_variables_choose_the_same_version(user):
    choose = "${PYENV_VERSION:-$(cat ../.python-version)}"
    script(user, "tools/pyenv/shims/tool", f'exec "$PYENV_ROOT/versions/{choose}/tool"')
    for version in "12":
        script(user, f"tools/pyenv/versions/{version}/tool", f"echo {version}")
    user.write(user.home / ".python-version", "1\n")
    root = user.home / "tools/pyenv"
    user.env.update(PYENV_ROOT=str(root), PATH=f"{root}/shims:{SYSTEM_PATH}")

    assert both_ways(user, "tool") == "1\n"
    assert both_ways(user, "tool", env={"PYENV_VERSION": "2"}) == "2\n"


def test_mises_settings_and_the_projects_trust_come_along(user):
    settings = '[tools]\nnode = "22"\n[env]\nAPI_TOKEN = "decoy"\n'
    user.write(user.home / ".config/mise/config.toml", settings)
    trusted = user.home / ".local/state/mise/trusted-configs"
    user.link(trusted / "ours", user.project)
    user.link(trusted / "theirs", user.home / "client")

    seen = user.confined_sh(f"cat ~/.config/mise/config.toml; ls -L {trusted}").stdout

    assert seen.split() == ["[env]", "[tools]", "node", "=", '"22"', "ours"]


@pytest.mark.slow
def test_the_real_mise(user):
    shutil.copy(conda_program("mise"), user.mkdir(user.home / ".local/bin"))
    script(user, ".local/share/mise/installs/node/99.0.0/bin/node", "echo v99 $WORD")
    user.write(user.home / ".config/mise/config.toml", '[tools]\nnode = "99.0.0"\n')
    user.write("mise.toml", '[env]\nWORD = "trusted"\n')
    user.env["PATH"] = f"{user.home}/.local/share/mise/shims:{user.home}/.local/bin:{SYSTEM_PATH}"
    user.sh("mise trust -q; mise reshim", check=True)

    assert both_ways(user, "node") == "v99 trusted\n"


def install_python(user, prefix):
    """Like a real one, it needs the library beside its own folder."""
    user.write(user.home / prefix / "lib/word", "python\n")
    user.write(user.home / prefix / "notes", "decoy")
    return script(
        user, f"{prefix}/bin/python3", 'cat "$(readlink -f "$0" | sed s,bin/.*,,)lib/word"'
    )


def make_environment(user, folder, python):
    user.write(folder / "pyvenv.cfg", f"home = {python.parent}\n")
    user.link(folder / "bin/python3", python)
    user.link(folder / "bin/python", "python3")


def test_a_virtual_environment_finds_the_python_it_was_made_with(user):
    make_environment(user, user.project / ".venv", install_python(user, "opt/python"))

    for _ in range(2):
        assert both_ways(user, ".venv/bin/python") == "python\n"
    user.only_unconfined("cat ~/opt/python/notes")


def test_a_later_environment_may_only_lead_to_a_managed_python(user):
    user.confined("true", check=True)
    make_environment(user, user.project / "venv", install_python(user, "client/env"))
    managed = install_python(user, ".local/share/uv/python/cpython-3.13.1")
    alias = user.link(managed.parents[2] / "cpython-3.13", managed.parents[1])
    make_environment(user, user.project / ".venv", alias / "bin/python3")

    assert f"--ro {user.home}/client/env" in user.only_unconfined("venv/bin/python").stderr
    assert both_ways(user, ".venv/bin/python") == "python\n"


def test_a_tool_in_an_environment_of_its_own(user):
    folder = user.home / "envs/tool"
    make_environment(user, folder, install_python(user, "opt/python"))
    user.write(folder / "bin/tool", f"#!/bin/sh\nexec {folder}/bin/python\n", 0o755)
    user.link(user.home / "bin/tool", folder / "bin/tool")
    user.env["PATH"] = f"{user.home}/bin:{SYSTEM_PATH}"

    assert both_ways(user, "tool") == "python\n"


def test_a_folder_on_path_that_stays_out_is_named(user):
    folder = user.write(user.folder / "tools/deploy", "#!/bin/sh\n", 0o755).parent
    user.env["PATH"] += f":{folder}"

    assert list(left_behind(user).values()) == [f"--ro {folder}"]
    assert left_behind(user, "--ro", folder) == {}


def test_a_folder_on_path_that_supplies_no_program_is_not_named(user):
    folder = user.write(user.folder / "tools/sh", "#!/bin/sh\n", 0o755).parent
    user.write(folder / "notes.txt")
    user.mkdir(folder / "old")
    user.link(folder / "corral", user.corral_path)
    usual = user.env["PATH"]

    user.env["PATH"] = f"{user.corral_path.parent}:{usual}:{folder}"
    assert left_behind(user) == {}
    user.env["PATH"] = f"{folder}:{usual}"
    assert list(left_behind(user).values()) == [f"--ro {folder}"]
