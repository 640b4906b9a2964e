#include "workspace/git/history.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "workspace/flags/leads.h"
#include "workspace/git/refs.h"
#include "workspace/stage/changes.h"

namespace corral {
namespace {

struct CommittedVersion {
  std::string mode;
  std::string id;

  auto operator<=>(const CommittedVersion&) const = default;
  [[nodiscard]] bool is_blob() const { return mode.starts_with("10") || mode.starts_with("12"); }

  [[nodiscard]] FileVersion in(const TextMap& blobs) const {
    return {is_blob(), mode == "120000", mode == "100755", [this, &blobs] {
              const auto found = blobs.find(id);
              return found == blobs.end() ? std::nullopt : std::optional(found->second);
            }};
  }
};

struct CommittedChange {
  std::string path;
  CommittedVersion before;
  CommittedVersion after;
};

// git's raw format with -z: a colon for each parent, the modes, the ids and a status, then a path.
void parse_raw_changes(std::string_view output, std::vector<CommitLine>& commits,
                       std::vector<CommittedChange>& changes) {
  const std::vector<std::string_view> fields = split(output, '\0');
  for (std::size_t at = 0; at < fields.size(); ++at) {
    const std::string_view field = fields[at].substr(fields[at].starts_with('\n') ? 1 : 0);
    if (field.starts_with('@')) {
      const std::size_t space = std::min(field.find(' '), field.size() - 1);
      commits.push_back(
          {std::string(field.substr(1, space - 1)), std::string(field.substr(space + 1, 200))});
    }
    const std::size_t parents = field.find_first_not_of(':');
    if (!field.starts_with(':') || parents == std::string_view::npos) continue;
    const std::vector<std::string_view> words = split(field.substr(parents), ' ');
    if (++at == fields.size() || words.size() < 2 * parents + 2) {
      throw Error("git described a commit in a way that corral cannot read");
    }
    changes.push_back({std::string(fields[at]),
                       {std::string(words[0]), std::string(words[parents + 1])},
                       {std::string(words[parents]), std::string(words[2 * parents + 1])}});
  }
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
  const FileVersion after = change.after.in(blobs);
  if (is_in_files(project, change, after)) return;
  history.unseen.push_back(change.path);
  for (Concern& concern : find_concerns(change.path, change.before.in(blobs), after)) {
    concern.text = "in a commit, " + concern.text;
    history.concerns.push_back(std::move(concern));
  }
}

}  // namespace

TextMap without_side_branches(TextMap refs) {
  std::erase_if(refs, [](const auto& ref) {
    return ref.first.starts_with("refs/heads/corral/") ||
           ref.first.starts_with("refs/tags/corral/");
  });
  return refs;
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

void import_objects(ScratchGit& git, const std::string& staged_objects,
                    const std::vector<std::string>& tips, const TextMap& host) {
  GitCall pack{{"pack-objects", "--revs", "--stdout", "-q"}, revisions(tips, host)};
  if (!staged_objects.empty()) {
    pack.environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = git_quoted(staged_objects);
    pack.readable = {staged_objects};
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
  const HoldRules rules(review.project().path, guarded_by_leads(review, git.places(), paths));
  std::set<std::string> seen;
  for (const CommittedChange& change : changes) {
    if (const auto hold = rules.judge(change.path, change.before.in(blobs), change.after.in(blobs),
                                      value_or_empty(ignored, change.path))) {
      history.holds.emplace(change.path, *hold);
    }
    if (seen.insert(change.path).second) note_unseen(project, change, blobs, history);
  }
  return history;
}

}  // namespace corral
