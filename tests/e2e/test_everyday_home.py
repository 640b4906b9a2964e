"""Homes as people keep them work with no policy, and corral leaves nothing in them."""

import pytest
from support.user import SYSTEM_PATH, listing

NVM = ".nvm/versions/node/v22.0.0"
PIPX = ".local/share/pipx/venvs/tool"
UV = ".local/share/uv/tools/tool"


def install(user, path, script):
    return user.write(user.home / path, f"#!/bin/sh\n{script}\n", mode=0o755)


def on_path(user, folder):
    return {"PATH": f"{user.home / folder}:{SYSTEM_PATH}"}


def install_package(user, root):
    """A program that needs a file beside its own folder."""
    user.write(user.home / root / "lib/data", "from the toolchain\n")
    return install(user, f"{root}/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../lib/data"')


@pytest.mark.parametrize(
    "folder, root, entry",
    [
        (f"{NVM}/bin", f"{NVM}/lib/node_modules/tool", "link"),
        (".npm-global/bin", ".npm-global/lib/node_modules/tool", "link"),
        (".cargo/bin", ".rustup/toolchains/stable", "shim"),
        (".pyenv/shims", ".pyenv/versions/3.12.0", "shim"),
        (".local/share/mise/shims", ".local/share/mise/installs/tool/1.0", "shim"),
        (".local/bin", PIPX, "link"),
        (".local/bin", UV, "link"),
        ("sdk/tool-1.0/bin", "sdk/tool-1.0", "itself"),
    ],
    ids=["nvm", "npm prefix", "rustup", "pyenv", "mise", "pipx", "uv", "unpacked archive"],
)
def test_a_toolchain_in_the_home(user, folder, root, entry):
    """Each has the layout of the real manager: what PATH names, and where the files are."""
    program = install_package(user, root)
    if entry == "link":
        user.link(user.home / folder / "tool", program)
    elif entry == "shim":
        install(user, f"{folder}/tool", f'exec "$HOME/{root}/bin/tool"')
    env = on_path(user, folder)

    assert user.confined("tool", env=env).stdout == "from the toolchain\n"

    before = listing(user.home / root), listing(user.home / folder)
    user.confined_sh(f"touch ~/{root}/new ~/{folder}/new", env=env)
    assert (listing(user.home / root), listing(user.home / folder)) == before


def test_a_toolchain_comes_without_its_credentials(user):
    install(user, ".cargo/bin/tool", "echo ran; cat ~/.cargo/credentials.toml")
    user.write(user.home / ".cargo/credentials.toml", "decoy\n")
    env = on_path(user, ".cargo/bin")

    assert user.run("tool", env=env).stdout == "ran\ndecoy\n"
    assert user.confined("tool", env=env).stdout == "ran\n"


def test_local_bin_does_not_expose_the_rest_of_local(user):
    install(user, ".local/bin/tool", "echo ran; cat ~/.local/share/keyrings/login")
    user.write(user.home / ".local/share/keyrings/login", "decoy\n")
    env = on_path(user, ".local/bin")

    assert user.run("tool", env=env).stdout == "ran\ndecoy\n"
    assert user.confined("tool", env=env).stdout == "ran\n"


def test_a_toolchain_leaves_its_cache_writable(user):
    install(user, ".cargo/bin/tool", "mkdir -p ~/.cargo/registry && touch ~/.cargo/.package-cache")

    assert user.confined("tool", env=on_path(user, ".cargo/bin")).returncode == 0
    assert listing(user.home / ".cargo") == ["bin", "bin/tool"]


def test_dotfiles_that_are_links(user):
    install(user, "dotfiles/bin/tool", "echo ran")
    user.link(user.home / "bin", "dotfiles/bin")
    for name in ("bashrc", "profile", "zshrc"):
        user.link(user.home / f".{name}", user.write(user.home / "dotfiles" / name, "true\n"))
    for name in ("cache", "config", "local"):
        user.link(user.home / f".{name}", user.mkdir(user.folder / "disk" / name))
    user.link(user.home / ".gitconfig", "gone")
    user.link(user.home / ".inputrc", ".inputrc")

    result = user.confined_sh(
        "tool; mkdir -p ~/.cache/app ~/.config/app; bash -lc 'echo login'", env=on_path(user, "bin")
    )

    assert (result.stdout, result.stderr) == ("ran\nlogin\n", "")
    assert listing(user.folder / "disk/cache") == []


def test_a_home_reached_through_a_link(user):
    """As /home is on Fedora Silverblue."""
    home = user.link(user.folder / "linked-home", "home")
    install(user, ".local/bin/tool", "echo ran")
    env = {"HOME": str(home), "PATH": f"{home}/.local/bin:{SYSTEM_PATH}"}

    result = user.confined_sh("tool > ~/project/out; touch ~/private", env=env)

    assert result.returncode == 0
    assert (user.project / "out").read_text() == "ran\n"
    assert not (user.home / "private").exists()


def test_a_config_saved_by_lock_and_rename_persists(anyone):
    real = anyone.write(anyone.home / ".app.json", "real\n")
    save = """
        mkdir ~/.app.json.lock
        { cat ~/.app.json || true; echo saved; } > ~/.app.json.tmp
        mv ~/.app.json.tmp ~/.app.json
        rmdir ~/.app.json.lock
    """

    anyone.confined_sh(save, check=True)
    anyone.confined_sh(save, check=True)

    assert anyone.confined_sh("cat ~/.app.json").stdout == "saved\nsaved\n"
    assert real.read_text() == "real\n"


def test_a_config_in_a_granted_folder_is_saved_on_the_host(user):
    config = user.write(user.home / ".config/app/config.json", "old\n")
    other = user.write(user.home / ".config/other.json", "old\n")

    user.confined_sh(
        "cd ~/.config/app; mkdir lock; echo new > tmp; mv tmp config.json; rmdir lock;"
        "echo new > ../other.json",
        flags=["--rw", config.parent],
    )

    assert (config.read_text(), other.read_text()) == ("new\n", "old\n")


@pytest.mark.parametrize("ending", ["normal", "killed"])
def test_no_placeholder_appears_on_the_host(anyone, ending):
    anyone.write(anyone.home / ".profile", "true\n")
    anyone.sh("git init -q", check=True)
    anyone.env["XDG_STATE_HOME"] = str(anyone.folder / "state")
    before = listing(anyone.home)
    flags = ["--deny", anyone.home / ".ssh", "--deny", anyone.project / ".env"]

    process = anyone.start_confined("bash", "-lc", "echo ready; cat", flags=flags)
    assert process.stdout.readline() == "ready\n"
    assert listing(anyone.home) == before
    if ending == "killed":
        process.kill()
    process.communicate(timeout=60)

    assert process.returncode == (-9 if ending == "killed" else 0)
    assert listing(anyone.home) == before
