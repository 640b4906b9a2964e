"""Seeded sequences of file and git operations, and the state that they leave in a repository.

An operation is a line for `sh`. Some fail, as they would for a person, and that is part of the
sequence. Each edit writes a token of its own, so a token shows where that edit has ended up.
"""

import re
import shlex
from dataclasses import dataclass

NAMES = ("a", "b", "src/c", "src/d", "new", "lib/new")
SLOTS = 8
TEMPLATE = "".join(f"slot {slot}\n-\n-\n" for slot in range(SLOTS))
TOKEN = re.compile(r"token-\w+")
BRANCHES = ("main", "side", "topic")

# With these, the same operations make the same commits.
ENVIRONMENT = {
    **{f"GIT_{who}_NAME": "Ann" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "ann@example.test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "1700000000 +0000" for who in ("AUTHOR", "COMMITTER")},
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",
}
EXPORTS = "export " + " ".join(f"{key}={shlex.quote(value)}" for key, value in ENVIRONMENT.items())


def edit(name, slot, token):
    """Adds a line to the file, which it makes if need be."""
    path, folder = shlex.quote(name), shlex.quote(name.rpartition("/")[0] or ".")
    fill = TEMPLATE.replace("\n", "\\n")
    create = f"[ -e {path} ] || {{ mkdir -p {folder}; printf '{fill}' >{path}; }}"
    return f"{create}; sed -i '/^slot {slot}$/a {token}' {path}"


def first_commits(names=NAMES):
    """A script that makes a repository with the branches main and side. The last two names are
    left for the operations to create."""
    tracked = names[:-2]
    return "\n".join(
        [
            EXPORTS,
            "git init -q --template= -b main; git config maintenance.auto false",
            *(edit(name, 0, f"token-first{index}") for index, name in enumerate(tracked)),
            "git add -A; git commit -qm first; git switch -qc side",
            edit(tracked[0], 1, "token-side") + "; git commit -qam side; git switch -q main",
            edit(tracked[-1], 2, "token-main") + "; git commit -qam main",
        ]
    )


class Operations:
    """Makes operations that change the files in `names`. `author` is in its tokens and tags."""

    def __init__(self, dice, author, names=NAMES):
        self.dice, self.author, self.names = dice, author, names
        self.count = 0

    def take(self, count):
        return [self.next() for _ in range(count)]

    def next(self):
        self.count += 1
        dice, label = self.dice, f"{self.author}{self.count}"
        name, branch = dice.choice(self.names), dice.choice(BRANCHES)
        path, other = shlex.quote(name), shlex.quote(dice.choice(self.names))
        change = edit(name, dice.randrange(SLOTS), f"token-{label}")
        weighted = {
            change: 16,
            f"{change}; git add {path}": 6,
            f"{change}; git add {path}; git commit -qm {label}": 10,
            f"rm {path}": 2,
            f"git mv {path} {other}": 1,
            f"chmod +x {path}": 1,
            "git add -A": 2,
            f"git commit -qm {label}": 4,
            f"git commit -qam {label}": 6,
            f"git commit -qa --amend -m {label}": 3,
            f"git stash -qm {label}": 4,
            f"git stash -qum {label}": 2,
            "git stash pop -q": 3,
            f"git switch -q {branch}": 4,
            "git switch -qc topic": 2,
            "git switch -q --detach": 2,
            f"git merge -q {branch}": 3,
            f"git rebase -q {branch}": 2,
            f"git rebase -q --autostash {branch}": 1,
            "git reset -q --hard": 2,
            f"git reset -q --{dice.choice(['soft', 'mixed', 'hard'])} HEAD~": 3,
            f"git tag {label}": 1,
            f"git tag -am {label} shared": 1,
        }
        return dice.choices(list(weighted), list(weighted.values()))[0]


# It changes nothing. A line's first word says what it describes.
SURVEY = r"""
read head <.git/HEAD; echo "head $head"
tips=$(git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags)
stashes=; [ -s .git/logs/refs/stash ] && stashes=$(git log -g --format=%H refs/stash)
echo "$tips" | while read line; do echo "ref $line"; done
for id in $stashes; do echo "stash $id"; done
for name in MERGE_HEAD rebase-merge; do [ -e .git/$name ] && echo "stopped $name"; done
git ls-files --format='index %(objectmode) %(objectname) %(stage) %(path)'
find . -name .git -prune -o -type f -printf 'mode %m %P\n'
echo @files; grep -r '' --exclude-dir=.git
"""


@dataclass
class State:
    """What SURVEY found."""

    head: str
    refs: dict
    stashes: list
    stopped: list
    index: list
    modes: dict
    files: dict

    @classmethod
    def parse(cls, text):
        facts, _, lines = text.partition("@files\n")
        found = {kind: [] for kind in ("head", "ref", "stash", "stopped", "index", "mode")}
        for line in facts.splitlines():
            kind, _, rest = line.partition(" ")
            found[kind].append(rest)
        files = {}
        for line in lines.splitlines():
            name, _, content = line.partition(":")
            files[name] = files.get(name, "") + content + "\n"

        def by_name(kind):
            return dict(reversed(line.split(" ", 1)) for line in found[kind] if line)

        return cls(
            found["head"][0],
            by_name("ref"),
            found["stash"],
            found["stopped"],
            found["index"],
            by_name("mode"),
            files,
        )

    @property
    def commit(self):
        return self.refs.get(self.head[5:]) if self.head.startswith("ref: ") else self.head

    @property
    def tokens(self):
        """Those in the work tree."""
        return set(TOKEN.findall("".join(self.files.values())))


class Shell:
    """A started `sh`, on the host or in a sandbox, in the repository's folder."""

    END = "@end\n"

    def __init__(self, process):
        self.process = process
        self.output(EXPORTS)

    def output(self, script):
        self.process.stdin.write(f"{{ {script}\n}} </dev/null 2>/dev/null; echo {self.END}")
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) != self.END:
            assert line, self.process.stderr.read()
            lines.append(line)
        return "".join(lines)

    def do(self, operations):
        """Gives each one's exit status."""
        script = "\n".join(f"{{ {line}; }} >/dev/null; echo $?" for line in operations)
        return [int(status) for status in self.output(script or ":").split()]

    def state(self):
        return State.parse(self.output(SURVEY))

    def close(self):
        """Gives what it wrote to standard error, where corral speaks."""
        errors = self.process.communicate("", 120)[1]
        assert self.process.returncode == 0, errors
        return errors
