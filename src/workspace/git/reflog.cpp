#include "workspace/git/reflog.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/git_names.h"
#include "base/text.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxShownCommits = 50;
constexpr std::size_t kMaxReflogMessageBytes = 200;

// "OLD NEW NAME <EMAIL> TIME ZONE\tMESSAGE"
std::vector<ReflogEntry> parse_reflog(std::string_view text) {
  std::vector<ReflogEntry> entries;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t tab = std::min(line.find('\t'), line.size() - 1);
    const std::vector<std::string_view> words = split(line.substr(0, tab), ' ');
    if (words.size() < 2 || !is_object_id(words[0]) || !is_object_id(words[1])) continue;
    entries.push_back({std::string(words[0]), std::string(words[1]),
                       std::string(line.substr(tab + 1, kMaxReflogMessageBytes))});
  }
  return entries;
}

std::string reflog_text(const StagedTree& tree, const std::string& folder, const char* name) {
  return tree.content(join_path(folder, name), kMaxReflogBytes).value_or("");
}

bool names_a_commit(std::string_view id) {
  return is_object_id(id) && id.find_first_not_of('0') != std::string_view::npos;
}

}  // namespace

std::vector<ReflogEntry> read_stashes(const StagedTree& tree, const GitPlace& place) {
  std::vector<ReflogEntry> stashes = parse_reflog(reflog_text(tree, place.common, kStashLog));
  const auto add = [&](const std::string& path, const char* message) {
    const std::string id(trim(tree.content(path, kMaxRefBytes).value_or("")));
    if (std::ranges::count(stashes, id, &ReflogEntry::new_id) == 0)
      stashes.push_back({"", id, message});
  };
  add(join_path(place.common, kStashRef), "stash");
  for (const char* name : {"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"})
    add(join_path(place.own, name), "autostash");
  std::erase_if(stashes, [](const ReflogEntry& entry) { return !names_a_commit(entry.new_id); });
  return stashes;
}

std::vector<std::string> find_left_commits(const StagedTree& staged, const StagedTree& host,
                                           const GitPlace& place) {
  const std::string ours = reflog_text(host, place.own, kHeadLog);
  const std::string theirs = reflog_text(staged, place.own, kHeadLog);
  const std::vector<std::string_view> lines = split(ours, '\n');
  const std::set<std::string_view> known(lines.begin(), lines.end());
  std::set<std::string> made;
  std::vector<std::string> left;
  for (const std::string_view line : split(theirs, '\n')) {
    if (known.contains(line)) continue;
    for (const ReflogEntry& entry : parse_reflog(line)) {
      // git names a branch here, and a commit only if HEAD was detached.
      if (entry.message.starts_with("checkout: moving from " + entry.old_id) &&
          made.erase(entry.old_id) > 0) {
        left.push_back(entry.old_id);
      }
      const bool only_moves =
          entry.message.starts_with("checkout: ") || entry.message.starts_with("reset: ");
      if (!only_moves && names_a_commit(entry.new_id)) made.insert(entry.new_id);
    }
  }
  return left;
}

void note_shown_commits(Review& review) {
  const GitPlace place = git_place_of(review);
  if (place.overlay == nullptr || review.project().is_copy || !review.has_snapshot) return;
  const StagedTree host(place.overlay->path);
  if (host.entry(join_path(place.own, kHeadLog)).size == review.head_log_size) return;
  const std::string log = reflog_text(host, place.own, kHeadLog);
  std::vector<std::string>& shown = review.shown_commits;
  for (const ReflogEntry& entry : parse_reflog(
           std::string_view(log).substr(std::min<std::size_t>(log.size(), review.head_log_size)))) {
    if (names_a_commit(entry.new_id) && std::ranges::count(shown, entry.new_id) == 0)
      shown.push_back(entry.new_id);
    if (shown.size() > kMaxShownCommits) shown.erase(shown.begin());
  }
}

std::string reflog_line(const ReflogEntry& entry, std::uint64_t nanoseconds) {
  return fmt::format("{} {} corral <corral@localhost> {} +0000\t{}\n",
                     entry.old_id.empty() ? std::string(entry.new_id.size(), '0') : entry.old_id,
                     entry.new_id, nanoseconds / 1'000'000'000, printable(entry.message));
}

}  // namespace corral::workspace
