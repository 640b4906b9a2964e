#include "workspace/git/refs.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/git_names.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/staging.h"

namespace corral::workspace {
namespace {

constexpr std::size_t kMaxPackedRefsBytes = 256 << 20;

// The name becomes a path on the host.
bool is_full_ref(std::string_view name) {
  const auto can_name_a_file = [](std::string_view part) { return part.size() <= NAME_MAX; };
  return name.starts_with("refs/") && is_ref_name(name) &&
         std::ranges::all_of(split(name, '/'), can_name_a_file);
}

void add_ref(TextMap& refs, const std::string& name, std::string_view id) {
  if (is_full_ref(name) && is_object_id(id)) refs[name] = id;
  if (refs.size() > kMaxRefs) {
    throw Error(fmt::format("the repository has more than {} branches and tags", kMaxRefs));
  }
}

void read_loose_refs(const StagedTree& tree, const std::string& common, const std::string& folder,
                     TextMap& refs) {
  for (const std::string& last : tree.names(join_path(common, folder))) {
    const std::string name = join_path(folder, last);
    const std::string path = join_path(common, name);
    const TreeEntry entry = tree.entry(path);
    if (entry.is_folder() && is_full_ref(name)) read_loose_refs(tree, common, name, refs);
    if (entry.is_file()) add_ref(refs, name, trim(tree.content(path, kMaxRefBytes).value_or("")));
  }
}

TextMap read_packed_refs(const StagedTree& tree, const std::string& common) {
  TextMap refs;
  const std::string packed =
      tree.content(join_path(common, "packed-refs"), kMaxPackedRefsBytes).value_or("");
  for (const std::string_view line : split(packed, '\n')) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos) continue;
    add_ref(refs, std::string(line.substr(space + 1)), line.substr(0, space));
  }
  return refs;
}

}  // namespace

GitPlace git_place_of(const Review& review) {
  for (const StageOverlay& overlay : review.overlays) {
    if (review.git_folder.empty() || overlay.name == plan::kHomeOverlay ||
        !is_within(review.common_folder, overlay.path)) {
      continue;
    }
    return {&overlay, std::string(relative_to(review.git_folder, overlay.path)),
            std::string(relative_to(review.common_folder, overlay.path))};
  }
  return {};
}

TextMap read_refs(const StagedTree& tree, const GitPlace& place) {
  TextMap refs = read_packed_refs(tree, place.common);
  read_loose_refs(tree, place.common, "refs", refs);
  const std::string text = tree.content(join_path(place.own, "HEAD"), kMaxRefBytes).value_or("");
  const std::string_view head = trim(text);
  if (is_object_id(head) ||
      (head.starts_with("ref: refs/heads/") && is_full_ref(head.substr(kSymbolicRef.size())))) {
    refs["HEAD"] = head;
  }
  return refs;
}

std::string value_or_empty(const TextMap& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? "" : found->second;
}

std::string head_commit(const TextMap& refs) {
  const std::string head = value_or_empty(refs, "HEAD");
  return head.starts_with(kSymbolicRef) ? value_or_empty(refs, head.substr(kSymbolicRef.size()))
                                        : head;
}

std::string read_head_commit(const StagedTree& tree, const GitPlace& place) {
  const auto line_of = [&](const std::string& path) {
    return std::string(trim(tree.content(path, kMaxRefBytes).value_or("")));
  };
  const std::string head = line_of(join_path(place.own, "HEAD"));
  if (!head.starts_with(kSymbolicRef)) return is_object_id(head) ? head : "";
  const std::string branch = head.substr(kSymbolicRef.size());
  if (!is_full_ref(branch)) return "";
  const std::string loose = line_of(join_path(place.common, branch));
  return is_object_id(loose) ? loose : value_or_empty(read_packed_refs(tree, place.common), branch);
}

std::string base_of_ref(const Review& review, const TextMap& ledger, const std::string& name) {
  const auto applied = ledger.find("ref:" + name);
  return applied == ledger.end() ? value_or_empty(review.refs, name) : applied->second;
}

bool is_carried_ref(std::string_view name) {
  return name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/") ||
         name.starts_with("refs/notes/");
}

TextMap moved_refs(const Review& review, const TextMap& ledger, const TextMap& staged,
                   const TextMap& host) {
  TextMap moved;
  for (const auto& [name, value] : staged) {
    if (is_carried_ref(name) && value != base_of_ref(review, ledger, name) &&
        value != value_or_empty(host, name)) {
      moved[name] = value;
    }
  }
  return moved;
}

}  // namespace corral::workspace
