"""Images, the clipboard and links: only the user's own keys open them to the command."""

import base64
import hashlib
import re
import urllib.request

import pytest
from support import bridges
from support.bridges import bridge_events, png
from support.tmux import Tmux
from support.user import PYTHON

# Takes bracketed pastes as an agent does, and says what each line brought.
READER = r"""
import hashlib, os, re, sys, tty
tty.setraw(0)
os.write(1, b"\033[?2004h" + os.fsencode("".join(sys.argv[1:])) + b"ready\r\n")
while not (keys := os.read(0, 4096)).endswith(b"q"):
    pasted = re.search(rb"200~(.*)\033", keys)
    try:
        said = hashlib.md5(open(pasted[1], "rb").read()).hexdigest()
    except (OSError, TypeError):
        said = f"keys {keys!r}"
    os.write(1, said.encode() + b"\r\n")
"""


def digest(image):
    return hashlib.md5(image).hexdigest()


def copy_of(text):
    return f"\033]52;c;{base64.b64encode(text).decode()}\a"


@pytest.fixture
def desktop(user):
    bridges.pretend_desktop(user)
    user.write("reader.py", READER)
    return Tmux(user)


def start_reader(tmux, flags="--agent claude", words=""):
    tmux.type(f"clear; corral run --quiet {flags} -- {PYTHON} reader.py {words}")
    tmux.expect_line("ready")


def drop(tmux, text):
    tmux.command("set-buffer", "-b", "dropped", text)
    tmux.command("paste-buffer", "-p", "-d", "-b", "dropped")


def answer(tmux, keys=None):
    code = tmux.wait(lambda: re.search(r"Type (\d+) for yes", tmux.screen()))[1]
    question = tmux.screen()
    tmux.press("-l", keys or code)
    return question


def test_ctrl_v_brings_one_image_and_never_text(user, desktop):
    start_reader(desktop, words=r"$'\026\033[118;5u\033]52;c;?\a'")
    assert bridge_events(user) == []

    desktop.press("C-v")
    desktop.expect(digest(png(1)))
    user.clipboard.write_text("a password")
    desktop.press("C-v")
    desktop.expect(r"keys b'\x16'")
    assert bridge_events(user) == [("paste", True)]


def test_a_dropped_image_is_brought_in_and_no_other_file(user, desktop):
    image = user.write(user.home / "Pictures/a shot.png", png(2))
    text = user.write(user.home / "Pictures/text.png", "no image")
    denied = user.write(user.home / "private/scan.png", png(3))
    start_reader(desktop, "--agent claude --deny ~/private")

    spellings = [f"'{image}' ", str(image).replace(" ", "\\ "), image.as_uri(), str(image)]
    for count, spelling in enumerate(spellings, 1):
        drop(desktop, spelling)
        desktop.wait(lambda: desktop.screen().count(digest(png(2))) == count)
    for path in text, denied:
        drop(desktop, str(path))
        desktop.expect(f"200~{path}")


def test_a_path_that_the_command_copied_brings_nothing(user, desktop):
    image = user.write(user.home / "passport.png", png(4))
    user.write("sequence", copy_of(bytes(image) + b"\n" + bytes(image)))
    script = f"echo waiting; read line; cat sequence; exec {PYTHON} reader.py"
    desktop.start("corral", "run", "--agent", "claude", "--", "sh", "-c", script)
    desktop.expect_line("waiting")
    desktop.press("Enter")
    desktop.expect_line("ready")

    desktop.command("paste-buffer", "-p")
    desktop.expect(f"200~{image}")
    assert bridge_events(user) == [("copy", True), ("drop", False)]


def test_a_copy_needs_a_key_of_the_users(user, desktop):
    for name, text in ("early", b"early"), ("escape", b"a\033[201~b"), ("wanted", b"wanted\n"):
        user.write(name, copy_of(text))
    # The terminal's replies to these queries arrive as input, and are no keys.
    ask = r"ask() { stty raw -echo; printf '\033[6n\033[c\033[5n'; read -rd n _; stty sane; }"
    steps = "ask; cat early; echo waiting; read _; cat escape; ask; cat wanted; ask; cat early"
    user.write("script", f"{ask}; {steps}")
    desktop.type("corral run -- bash script; echo ended $?")
    desktop.expect_line("waiting")
    assert "blocked a copy to your clipboard" in desktop.screen()
    assert desktop.command("list-buffers") == "" and user.clipboard.read_bytes() == png(1)

    desktop.press("Enter")
    desktop.expect("ended 0")
    assert desktop.command("show-buffer") == user.clipboard.read_text() == "wanted\n"
    assert "put 7 bytes on your clipboard" in desktop.screen()


def test_desktop_false_closes_all_three(user, desktop):
    user.write("corral.yaml", "desktop: false\n")
    start_reader(desktop)
    desktop.press("C-v")
    desktop.expect(r"keys b'\x16'")
    desktop.press("q")
    desktop.expect_prompt()
    user.write("sequence", copy_of(b"text"))
    script = "echo browser=$BROWSER.; read line; cat sequence"
    desktop.start("corral", "run", "--", "sh", "-c", script)
    desktop.expect_line("browser=.")
    desktop.press("Enter")
    desktop.expect("clipboard is closed")
    assert user.clipboard.read_bytes() == png(1)


def test_a_link_opens_only_with_the_number_that_corral_shows(user, desktop):
    script = """
xdg-open file:///etc/passwd; open https://example.com@other.test/
(sleep .3; echo covering; echo y) & open https://example.com/one; echo first=$?
$BROWSER 'https://example.com/two?a=$(id)&b'; echo second=$?
"""
    user.write("script", script)
    desktop.type("corral run -- sh script")
    desktop.expect("/one")
    desktop.press("-l", "yes")
    assert "covering" not in answer(desktop, "\r")
    desktop.expect("/two")
    assert user.opened.read_text() == ""

    assert "open this link to example.com" in answer(desktop)
    desktop.expect("second=0")
    assert "first=1" in desktop.screen() and desktop.screen().count("only a plain http") == 2
    assert user.opened.read_text() == "https://example.com/two?a=$(id)&b\n"


def test_three_refusals_end_the_asking(user, desktop):
    user.write("script", "for n in 1 2 3 4; do xdg-open https://example.com/$n; done")
    desktop.type("corral run -- sh script")
    for number in "123":
        desktop.expect("example.com/" + number)
        answer(desktop, "000")
    desktop.expect("offers no more")
    assert user.opened.read_text() == ""


def test_a_logins_callback_reaches_the_sandbox(user, desktop):
    port = bridges.free_port()
    login = f"""
import http.server, webbrowser
server = http.server.HTTPServer(("127.0.0.1", {port}), http.server.SimpleHTTPRequestHandler)
webbrowser.open("https://login.test/?redirect_uri=http%3A%2F%2Flocalhost%3A{port}%2Fdone")
print("opened", flush=True)
server.handle_request()
input()
"""
    user.write("login.py", login)
    user.write("done", "from inside")
    callback = f"http://localhost:{port}/done"
    desktop.type(f"corral run -- {PYTHON} login.py")
    desktop.expect(f"lead localhost:{port} into the sandbox")
    with pytest.raises(OSError):
        urllib.request.urlopen(callback)

    answer(desktop)
    desktop.expect_line("opened")
    assert urllib.request.urlopen(callback).read() == b"from inside"


def test_a_detached_run_asks_and_copies_through_attach(user, desktop):
    user.write("sequence", copy_of(b"attached"))
    script = "echo waiting; read line; cat sequence; xdg-open https://example.com/; echo opened=$?"
    user.corral("run", "--detach", "--name", "far", "--", "sh", "-c", script, check=True)
    try:
        desktop.type("corral attach far")
        desktop.expect_line("waiting")
        desktop.press("Enter")
        answer(desktop)
        desktop.expect("opened=0")
        assert desktop.command("show-buffer") == "attached"
    finally:
        user.corral("stop", "far")
