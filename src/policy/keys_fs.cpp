#include <fmt/format.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/key_values.h"
#include "policy/keys.h"

namespace corral::policy {
namespace {

Access read_access(std::string_view word, const YamlNode& item, std::size_t choices) {
  const YamlNode access{YamlNode::Kind::Text, item.key, std::string(word), {}, item.origin};
  return static_cast<Access>(access.choice({kAccessNames.begin(), kAccessNames.begin() + choices}));
}

void add_file_rules(Access access, std::string_view path, const Origin& origin,
                    const Folders& folders, Layer& layer) {
  for (FileRule& rule : parse_file_rules(access, path, origin, folders)) {
    layer.fs.rules.push_back(std::move(rule));
  }
}

// With a space after its colon, YAML reads `deny: PATH` as a map.
void read_fs_map(const YamlNode& map, const Folders& folders, Layer& layer) {
  for (const YamlNode& entry : map.entries()) {
    const Access access = read_access(entry.key, map, kAccessNames.size());
    for (const YamlNode& path : entry.items()) {
      add_file_rules(access, path.text(), path.origin, folders, layer);
    }
  }
}

}  // namespace

void read_fs(const YamlNode& entry, const Folders& folders, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    if (item.kind == YamlNode::Kind::Map) {
      read_fs_map(item, folders, layer);
      continue;
    }
    const std::string_view text = item.text();
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos || colon == 0) {
      throw error_at(item.origin, in_quotes(text) + " does not say what to do with the path",
                     {{"start it with", "ro:, rw:, deny: or deny-write:"}});
    }
    add_file_rules(read_access(text.substr(0, colon), item, kAccessNames.size()),
                   trim(text.substr(colon + 1)), item.origin, folders, layer);
  }
}

void read_mounts(const YamlNode& entry, const Folders& folders, Layer& layer) {
  layer.fs.project_replaced = entry.origin;
  for (const YamlNode& item : entry.items()) {
    const std::string_view text = trim(item.text());
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || colon + 1 == text.size()) {
      throw error_at(item.origin, in_quotes(text) + " does not say whether it is writable",
                     {{"end it with", ":rw or :ro"}});
    }
    add_file_rules(read_access(text.substr(colon + 1), item, 2), trim(text.substr(0, colon)),
                   item.origin, folders, layer);
    if (!layer.fs.start_folder) layer.fs.start_folder = {layer.fs.rules.back().path, item.origin};
  }
}

void read_deny(const YamlNode& entry, const Folders& folders, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    const std::vector<std::string_view> parts = split(item.text(), ':');
    if (parts.size() > 1 && std::ranges::count(kAccessNames, lowercase(parts.front())) > 0) {
      throw error_at(item.origin, "\"deny\" takes plain paths, not " + in_quotes(item.value),
                     {{"fix", "remove the prefix, or move the rule to fs"}});
    }
    add_file_rules(Access::Deny, trim(item.text()), item.origin, folders, layer);
  }
}

// Denials stay under `base: none`: starting from nothing must not uncover what a lower layer hid.
void merge_fs(Layer& all, const Layer& later) {
  FilePolicy& fs = all.fs;
  if (later.cleared.value[kFsSection]) {
    std::erase_if(fs.rules, [](const FileRule& rule) { return rule.access < Access::DenyWrite; });
    fs.project_replaced = later.cleared.origin;
    fs.start_folder.reset();
  }
  fs.rules.insert(fs.rules.end(), later.fs.rules.begin(), later.fs.rules.end());
  replace_if_set(fs.project_replaced, later.fs.project_replaced);
  replace_if_set(fs.start_folder, later.fs.start_folder);
}

// `ro:` counts too: it shows what was absent.
void find_fs_widenings(OverlayComparison& comparison) {
  const FilePolicy& fs = comparison.layer.fs;
  for (const FileRule& rule : fs.rules) {
    if (rule.access >= Access::DenyWrite) continue;
    comparison.add(
        fmt::format("lets the sandbox {} {}", rule.access == Access::ReadWrite ? "write" : "read",
                    join_path(abbreviate(rule.path, comparison.folders.home), rule.glob)),
        rule.origin);
  }
  if (fs.project_replaced) comparison.add("replaces the project's grant", *fs.project_replaced);
}

}  // namespace corral::policy
