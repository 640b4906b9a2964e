"""Random file and git operations, split between a reviewed run and the user on the host.

After an apply nothing that either side wrote is lost or reverted, and after an undo the host is as
it was. CORRAL_SEQUENCES_FROM and CORRAL_SEQUENCES give the first seed and the count, and
CORRAL_SEQUENCES_TALLY names a file that gets each one's outcome as it goes.
"""

import os
import random
import re
import shutil

import pytest
from support.disks import home_in_memory
from support.reviews import snapshot
from support.sequences import TOKEN, Operations, Shell, first_commits

FIRST = int(os.environ.get("CORRAL_SEQUENCES_FROM", 0))
COUNT = int(os.environ.get("CORRAL_SEQUENCES", 20))
BATCH = 10
# Prints each token with the place in git that holds it.
IN_GIT = r"""
stashes=; [ -s .git/logs/refs/stash ] && stashes=$(git log -g --format=%P%n%H refs/stash)
stashes="$stashes $(cat .git/rebase-merge/autostash)"
git grep -o 'token-.*' HEAD $(git for-each-ref --format='%(refname)') $stashes
git grep --cached -o 'token-.*' | sed 's/^/index:/'
"""
DELETERS = ("rm ", "git mv")
REWRITERS = ("HEAD~", "rebase", "amend")
REMOVERS = (*DELETERS, "HEAD~", "rebase", "merge", "switch", "stash", "--hard")


def has(lines, words):
    return any(word in line for line in lines for word in words)


class View:
    """All that one side has at one moment."""

    def __init__(self, shell):
        self.state = shell.state()
        self.places = {"files": self.state.tokens}
        for line in shell.output(IN_GIT).splitlines():
            self.places.setdefault(line.partition(":")[0], set()).update(TOKEN.findall(line))
        self.anywhere = set().union(*self.places.values())

    def __getitem__(self, place):
        return self.places.get(place, set())


class Sequence:
    def __init__(self, user, seed):
        self.user, self.dice = user, random.Random(seed)
        self.is_copy = seed % 3 == 2
        self.operations = {side: Operations(self.dice, side) for side in ("host", "run")}
        self.log = [f"seed {seed}, {'copy' if self.is_copy else 'overlay'}"]
        self.by_run = []
        self.host = Shell(user.start("sh"))
        self.is_host_idle = seed % 5 == 4

    def act(self, side, shell, most):
        lines = self.operations[side].take(self.dice.randint(side == "run", most))
        for line, status in zip(lines, shell.do(lines)):
            self.log.append(f"{side} ({status}): {line.rpartition('; }; ')[2]}")
        if side == "run":
            self.by_run += lines

    def act_on_host(self, most):
        self.act("host", self.host, most)
        # An apply refuses while the user's git is stopped, so the user gives such an operation up.
        self.host.output(
            "[ -e .git/MERGE_HEAD ] && git merge --abort\n"
            "[ -e .git/rebase-merge ] && git rebase --abort"
        )

    def play(self):
        self.act_on_host(4)
        self.launch = View(self.host)
        self.seen = set(self.launch.anywhere)  # what the run may see, and so may drop on purpose
        self.said = ""
        method = {"CORRAL_REVIEW_METHOD": "copy" if self.is_copy else ""}
        for number in range(self.dice.choice([1, 1, 2])):
            if number > 0 and not self.is_copy:
                resumed = View(self.host)
                self.seen |= resumed["files"] - resumed["HEAD"]
            self.log.append("launch")
            run = Shell(
                self.user.start_confined("sh", flags=["--review", "--name", "job"], env=method)
            )
            for _ in range(self.dice.randint(1, 2)):
                self.act("run", run, 3)
                if not self.is_host_idle:
                    self.act_on_host(2)
            self.act("run", run, 2)
            self.theirs = View(run)
            self.said += run.close()
            self.log.append("end")
            if not self.is_host_idle:
                self.act_on_host(2)
        self.ours = View(self.host)

    def on_disk(self):
        return snapshot(self.user.project, with_times=True, without=["objects"])

    def corral(self, *words):
        result = self.user.corral(*words)
        self.log.append(f"corral {' '.join(words)} ({result.returncode}): {result.stderr}")
        return result

    def check(self):
        """Gives what became of the apply."""
        before = self.on_disk()
        result = self.corral("apply")
        is_conflict = result.returncode == 1
        if is_conflict:
            if "nothing was applied" not in result.stderr:
                assert self.corral("undo").returncode == 0
            assert self.on_disk() == before and not self.is_host_idle
            result = self.corral("apply", "--overwrite")
        assert result.returncode == 0
        after = View(self.host)
        self.check_commits(after, result.stderr)
        if not is_conflict:
            self.check_files(after, result.stderr)
        if self.is_host_idle:
            self.check_as_in_run(after, result.stderr)
        assert self.host.do(["git fsck --connectivity-only --no-dangling"]) == [0]
        if "nothing was applied" not in result.stderr:
            assert self.corral("undo").returncode == 0
        assert self.on_disk() == before
        return "conflict" if is_conflict else "applied"

    def check_files(self, after, said):
        ours, theirs = self.ours, self.theirs
        made = {token for token in theirs.anywhere if token.startswith("token-run")}
        assert not ours.anywhere - self.seen - after.anywhere, "the user's work is lost"
        assert not ours.anywhere & theirs.anywhere - after.anywhere, "what both had is lost"
        assert not made - after.anywhere, "the run's work is lost"
        assert not ours["files"] - self.seen - after["files"], "the user's edit is reverted"
        assert not ours["files"] & theirs["files"] - after["files"], "a kept line is removed"
        arrived = set(after["files"])
        for branch in re.findall(r"corral: (\S+): .*go only to that branch", said):
            arrived |= after[f"refs/heads/{branch}"]
        assert not made & theirs["files"] - arrived, "the run's edit is missing"
        assert not ours["index"] - self.seen - after["index"] - after["files"], "unstaged and gone"

    def check_commits(self, after, said):
        ours, theirs, launch = self.ours, self.theirs, self.launch
        assert set(ours.state.stashes) <= set(after.state.stashes)
        assert set(theirs.state.stashes) - set(launch.state.stashes) <= set(after.state.stashes)
        assert ours.state.refs.keys() <= after.state.refs.keys()
        everywhere = "git rev-list --all HEAD " + " ".join(after.state.stashes)
        reached = set(self.host.output(everywhere).split()) | set(after.state.refs.values())
        for name, commit in theirs.state.refs.items():
            assert commit in reached or commit == launch.state.refs.get(name), f"{name} is lost"
        if theirs.state.stopped:
            assert "unfinished" in said and "unfinished" in self.said
        for name, commit in ours.state.refs.items():
            may_rewrite = commit == launch.state.refs.get(name) and has(self.by_run, REWRITERS)
            assert commit in reached or may_rewrite, f"{name} is rewritten"
            assert not ours[name] - self.seen - after[name], f"a commit to {name} is undone"
            dropped = launch[name] - ours[name]
            assert not dropped & after[name], f"what the user took off {name} is back"
            # A file that the user deletes shows through as deleted, as it would outside.
            if not has(self.by_run, REMOVERS) and not has(self.log, DELETERS):
                assert not ours[name] & launch["files"] - after[name], f"{name} is reverted"

    def check_as_in_run(self, after, said):
        """With the user idle, the host ends as the run did."""
        theirs, now = self.theirs.state, after.state
        assert (now.files, now.modes) == (theirs.files, theirs.modes)
        if "what you have staged" not in said:
            # A stopped rebase's commits go to a side branch, as the host could not go on with it.
            if "unfinished rebase" not in said:
                assert (now.head, now.commit) == (theirs.head, theirs.commit)
            assert theirs.refs.items() <= now.refs.items()


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, BATCH))
def test_an_apply_loses_and_reverts_nothing_and_an_undo_restores_all(user, first):
    outcomes, failures = [], []
    with home_in_memory(user):
        start = user.mkdir(user.home / "start")
        user.sh(first_commits(), cwd=start, check=True)
        for seed in range(first, min(first + BATCH, FIRST + COUNT)):
            for folder in (user.project, user.home / ".local"):
                shutil.rmtree(folder, ignore_errors=True)
            user.run("cp", "-a", start, user.project, cwd=start, check=True)
            sequence = Sequence(user, seed)
            try:
                sequence.play()
                outcomes.append(sequence.check())
            except AssertionError as failure:
                failures.append("\n".join([*sequence.log, repr(failure)[:1000]]))
            user.stop_all()
            user.started.clear()
    if tally := os.environ.get("CORRAL_SEQUENCES_TALLY"):
        with open(tally, "a") as file:
            print(*outcomes, *(f"failed\n{it}" for it in failures), sep="\n", file=file)
    assert not failures, "\n\n".join(failures)
    assert "applied" in outcomes or len(outcomes) < BATCH, "no sequence tested a merge of the sides"
