#include "workspace/guard/committed.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/error.h"
#include "base/git_names.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "sandbox/tool.h"
#include "workspace/git/output.h"

namespace corral::workspace {
namespace {

// Its input has a letter before each line: "t ID" is where to start, "n ID" where to stop, "s ID"
// where a shallow clone ends, and "m NEW OLD" a move of HEAD. Its arguments are the paths.
constexpr std::string_view kSetUp = R"sh(
set -e
cat >input
lines() { sed -n "s/^$1 //p" input; }
git init -q --bare --template= --object-format="$FORMAT" own
export GIT_DIR=own
borrowed() { GIT_OBJECT_DIRECTORY=$OBJECTS git -c core.commitGraph=false "$@"; }
lines s >shallow
if test -s shallow; then cp shallow own; fi
)sh";

constexpr std::string_view kListNewCommits = R"sh(
{ lines t; lines n | sed 's/^/^/'; } | borrowed rev-list --ignore-missing --max-count=5000 --stdin
)sh";

constexpr std::string_view kListVersions = R"sh(
present() { grep -v ' ' || true; }
{ lines t; lines m | tr ' ' '\n'; } | borrowed cat-file --batch-check='%(objectname)' | present >named
sed 's/$/^{commit}/' named | borrowed cat-file --batch-check='%(objectname)' | present >tips
borrowed rev-list --stdin <tips >commits
borrowed rev-list --full-history --stdin -- "$@" <tips >changing
{ borrowed rev-list --no-walk --parents --stdin <changing; lines m; } | tr ' ' '\n' >compared
borrowed rev-list --objects --no-walk --sparse --ignore-missing --missing=allow-any --stdin -- "$@" <compared >trees
cut -d' ' -f1 named commits trees | borrowed pack-objects -q --window=0 --stdout >pack
git index-pack --stdin <pack >/dev/null

sed 's/.*/&^{commit} &/' named | git cat-file --batch-check='tip %(rest) %(objectname)'
git rev-list --parents --stdin <tips | sed 's/^/commit /'
changes() { git -c core.quotePath=false diff-tree --stdin -r --root --raw --no-abbrev --no-renames "$@"; }
changes -c -- "$@" <changing >changes
echo moves >>changes
lines m | while read -r move; do echo "$move" | changes -- "$@" || true; done >>changes
cat changes
echo blobs
sed -n 's/^:.* \([0-9a-f]*\) [A-Z]*	.*/\1/p' changes | sort -u |
  git cat-file --batch-check | while read -r id type size; do
    if test "$type" = blob && test "$size" -le 1048576; then echo "$id"; fi
  done | git cat-file --batch
)sh";

constexpr std::string_view kListCheckedOut = R"sh(
blob() { borrowed rev-parse -q --verify "$1:$2" || true; }
before=$(blob "$(lines n)" "$1")
borrowed rev-list --first-parent --max-count=16 "$(lines t)" -- "$1" | while read -r commit; do
  id=$(blob "$commit" "$1")
  if test -z "$id" || test "$id" = "$before"; then break; fi
  echo "$id"
done | borrowed cat-file --batch
)sh";

std::optional<std::string> run_script(const host::Locations& locations,
                                      const std::string& git_folder, std::string_view script,
                                      sandbox::ToolRequest request, const std::string& any_id) try {
  const ResolvedPath objects = resolve(join_path(git_folder, "objects"));
  if (objects.kind != FileKind::Folder || !objects.links.empty()) return std::nullopt;
  request.command.insert(request.command.begin(),
                         {"sh", "-c", std::string(kSetUp).append(script), "sh"});
  request.start_folder = "/tmp";
  request.readable = {objects.path};
  request.environment = {{"OBJECTS", objects.path},
                         {"FORMAT", any_id.size() == 64 ? "sha256" : "sha1"},
                         {"GIT_CONFIG_NOSYSTEM", "1"},
                         {"GIT_LITERAL_PATHSPECS", "1"},
                         {"GIT_NO_REPLACE_OBJECTS", "1"}};
  request.timeout = std::chrono::seconds(30);
  request.max_output = 256 << 20;
  sandbox::ToolResult result = sandbox::run_confined(locations, request);
  return result.status == 0 ? std::optional(std::move(result.output)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // then the commits approve nothing
}

std::string lines_of_log(const std::vector<LoggedCommit>& log, std::string_view letter_of_refs) {
  std::string input;
  for (const LoggedCommit& line : log) {
    const bool is_shallow = line.source == 's' || line.source == 'x';
    input.append(is_shallow ? "s" : letter_of_refs).append(" ").append(line.id).append("\n");
  }
  return input;
}

struct NewVersion {
  std::string commit;  // empty for a move
  std::string path;
  mode_t mode = 0;
  std::string id;
};

struct VersionListing {
  std::map<std::string, std::string> commits;
  CommitParents parents;
  std::vector<NewVersion> versions;
  std::map<std::string, std::string> blobs;
};

// A colon for each parent, the modes, the ids, letters for the kind of change, a tab and the path.
void add_version(std::string_view line, const std::string& commit, VersionListing& listing) {
  const std::size_t tab = line.find('\t');
  const std::vector<std::string_view> words = split(line.substr(0, tab), ' ');
  if (tab == std::string_view::npos || words.size() < 5) return;
  listing.versions.push_back({commit, std::string(line.substr(tab + 1)),
                              number_at_start<mode_t>(words[words.size() / 2 - 1], 8).value_or(0),
                              std::string(words[words.size() - 2])});
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

VersionListing parse_version_listing(std::string_view output) {
  VersionListing listing;
  std::string commit = "none";
  bool is_of_moves = false;
  for (std::string_view line = take_line(output); line != "blobs" && !output.empty();
       line = take_line(output)) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (line.starts_with(':')) {
      add_version(line, is_of_moves ? "" : commit, listing);
    } else if (words.size() == 3 && words[0] == "tip") {
      listing.commits.emplace(words[1], words[2]);
    } else if (words.size() >= 2 && words[0] == "commit") {
      listing.parents[std::string(words[1])].assign(words.begin() + 2, words.end());
    } else if (is_object_id(line)) {
      commit = line;
    }
    is_of_moves = is_of_moves || line == "moves";
  }
  while (!output.empty()) {
    const std::vector<std::string_view> words = split(take_line(output), ' ');
    const auto size = words.size() == 3 ? number_at_start<std::size_t>(words[2]) : std::nullopt;
    if (!size || *size >= output.size()) break;
    listing.blobs.emplace(words[0], output.substr(0, *size));
    output.remove_prefix(*size + 1);
  }
  return listing;
}

}  // namespace

VersionsByPath read_users_versions(const host::Locations& locations, const VersionQuery& query) {
  sandbox::ToolRequest request{{query.paths.begin(), query.paths.end()}};
  request.input = lines_of_log(query.log, "t");
  for (const git::RefMove& move : query.host_moves)
    request.input += "m " + move.to + " " + move.from + "\n";
  if (query.log.empty()) return {};
  const auto output = run_script(locations, query.git_folder, kListVersions, std::move(request),
                                 query.log.front().id);
  VersionListing listing = parse_version_listing(output.value_or(""));
  const std::set<std::string> users = users_commits(query.log, listing.commits, listing.parents);
  VersionsByPath versions;
  std::set<std::tuple<std::string, mode_t, std::string>> added;
  for (const NewVersion& version : listing.versions) {
    const auto blob = listing.blobs.find(version.id);
    if (blob == listing.blobs.end() ||
        (!version.commit.empty() && !users.contains(version.commit)) ||
        !added.emplace(version.path, version.mode, version.id).second) {
      continue;
    }
    versions[version.path].push_back({blob->second, version.mode});
  }
  return versions;
}

std::vector<std::string> read_checked_out(const host::Locations& locations,
                                          const CheckoutQuery& query) {
  sandbox::ToolRequest request{{query.path}};
  request.input = "t " + query.move.to + "\nn " + query.move.from + "\n";
  const std::string output =
      run_script(locations, query.git_folder, kListCheckedOut, std::move(request), query.move.to)
          .value_or("");
  const std::vector<std::string_view> versions = parse_blobs(output);
  return {versions.begin(), versions.end()};
}

std::set<std::string> list_new_commits(const host::Locations& locations,
                                       const std::string& git_folder,
                                       const std::vector<std::string>& tips,
                                       const std::vector<LoggedCommit>& log) {
  sandbox::ToolRequest request;
  request.input = lines_of_log(log, "n");
  for (const std::string& id : tips) request.input += "t " + id + "\n";
  const std::string output =
      run_script(locations, git_folder, kListNewCommits, std::move(request), tips.front())
          .value_or("");
  std::set<std::string> commits;
  for (const std::string_view line : split(output, '\n')) {
    if (is_object_id(line)) commits.emplace(line);
  }
  return commits;
}

}  // namespace corral::workspace
