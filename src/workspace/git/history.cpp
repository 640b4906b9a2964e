#include "workspace/git/history.h"

#include <set>

#include "base/text.h"
#include "workspace/git/refs.h"
#include "workspace/review/stage/changes.h"
#include "workspace/review/warnings/references.h"

namespace corral::workspace {
namespace {

FileVersion version_among(const TextMap& blobs, const CommittedVersion& version) {
  return {version.is_blob(), version.mode == "120000", version.mode == "100755",
          [&blobs, &version] {
            const auto found = blobs.find(version.id);
            return found == blobs.end() ? std::nullopt : std::optional(found->second);
          }};
}

// Whether the project's own file shows what was committed. Nothing there shows a submodule's
// commit.
bool is_in_files(const StagedTree& project, const CommittedChange& change,
                 const FileVersion& after) {
  const TreeEntry entry = project.entry(change.path);
  if (!after.exists) return change.after.mode != "160000" && !entry.has_content();
  return entry.has_content() && entry.is_link() == after.is_link &&
         after.content() == project.content(change.path, kMaxInspectedBytes);
}

void note_unseen(const StagedTree& project, const CommittedChange& change, const TextMap& blobs,
                 NewHistory& history) {
  const FileVersion after = version_among(blobs, change.after);
  if (is_in_files(project, change, after)) return;
  history.unseen.push_back(change.path);
  for (Concern& concern : find_concerns(change.path, version_among(blobs, change.before), after)) {
    concern.text = "in a commit, " + concern.text;
    history.concerns.push_back(std::move(concern));
  }
}

// A rebase makes the user's commits anew, and so changes a file to what the branch had already.
bool is_as_in(ScratchGit& git, const std::string& commit, const CommittedChange& change) {
  if (commit.empty()) return false;
  const std::string entry =
      git.run({{"--literal-pathspecs", "ls-tree", "-z", commit, "--", change.path}});
  return change.after.is_blob()
             ? entry.starts_with(change.after.mode + " blob " + change.after.id + "\t")
             : entry.empty() && change.after.mode == "000000";
}

}  // namespace

TextMap without_side_branches(TextMap refs) {
  std::erase_if(refs, [](const auto& ref) {
    return ref.first.starts_with("refs/heads/corral/") ||
           ref.first.starts_with("refs/tags/corral/");
  });
  return refs;
}

bool is_ancestor(ScratchGit& git, const std::string& older, const std::string& newer) {
  return git.attempt({{"merge-base", "--is-ancestor", older, newer}}).status == 0;
}

std::string merge_base(ScratchGit& git, const std::string& one, const std::string& other) {
  return std::string(trim(git.attempt({{"merge-base", one, other}}).output));
}

std::string revisions(const std::vector<std::string>& tips, const TextMap& host) {
  std::set<std::string> known;
  for (const auto& [name, value] : host) {
    if (!value.starts_with(kSymbolicRef)) known.insert(value);
  }
  std::string lines = join(tips, "\n") + "\n";
  for (const std::string& id : known) lines.append("^").append(id).append("\n");
  return lines;
}

void import_objects(ScratchGit& git, const std::vector<std::string>& staged_objects,
                    const std::vector<std::string>& tips, const TextMap& host) {
  GitCall pack{{"pack-objects", "--revs", "--stdout", "-q"}, revisions(tips, host)};
  if (!staged_objects.empty()) {
    pack.environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = alternates_for(staged_objects);
    pack.readable = staged_objects;
  }
  // Old, honest histories have these three faults.
  git.run({{"index-pack", "--stdin",
            "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingTaggerEntry=ignore"},
           git.run(pack)});
}

NewHistory inspect_history(const Review& review, const StagedTree& project, ScratchGit& git,
                           const std::vector<std::string>& tips, const TextMap& host,
                           const std::string& from) {
  NewHistory history;
  std::vector<CommittedChange> changes;
  // The two ends come first: a merge can bring back old content that no one commit shows.
  if (!from.empty()) {
    parse_raw_changes(git.run({{"diff-tree", "-r", "-z", "--no-renames", from, tips.front()}}),
                      history.commits, changes);
  }
  const std::size_t between_ends = changes.size();
  parse_raw_changes(git.run({{"log", "--stdin", "-z", "--raw", "-c", "--root", "--topo-order",
                              "--no-abbrev", "--no-renames", "--format=@%H %s"},
                             revisions(tips, without_side_branches(host))}),
                    history.commits, changes);
  std::set<std::string> ids;
  std::vector<std::string> paths;
  std::vector<std::string> added;
  for (const CommittedChange& change : changes) {
    paths.push_back(change.path);
    if (change.after.is_blob()) ids.insert(change.after.id);
    if (change.before.is_blob()) ids.insert(change.before.id);
    if (change.before.mode == "000000") added.push_back(change.path);
  }
  const TextMap blobs = git.read_objects(ids);
  const TextMap ignored = find_ignored_in(review, project, git, std::move(added));
  const HoldRules rules(review.project().path,
                        guarded_by_reference(review, git.locations(), paths));
  std::set<std::string> seen;
  for (std::size_t at = 0; at < changes.size(); ++at) {
    const CommittedChange& change = changes[at];
    const auto hold =
        rules.judge(change.path, version_among(blobs, change.before),
                    version_among(blobs, change.after), value_or_empty(ignored, change.path));
    if (hold && !history.holds.contains(change.path) &&
        (at < between_ends || !is_as_in(git, from, change))) {
      history.holds.emplace(change.path, *hold);
    }
    if (seen.insert(change.path).second) note_unseen(project, change, blobs, history);
  }
  return history;
}

}  // namespace corral::workspace
