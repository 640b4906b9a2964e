#include "host/guard_list.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/lists.h"
#include "base/rewrite.h"
#include "base/text.h"
#include "git/layout.h"

namespace corral::host {
namespace {

using PathNames = std::span<const std::string_view>;

bool begins_with_entry(PathNames names) {
  static const std::vector<std::vector<std::string_view>> kEntries = [] {
    std::vector<std::vector<std::string_view>> entries;
    for (const std::string_view entry : guarded_entries("./")) entries.push_back(split(entry, '/'));
    return entries;
  }();
  return std::ranges::any_of(kEntries, [&](const std::vector<std::string_view>& entry) {
    return entry.size() <= names.size() && std::ranges::equal(entry, names.first(entry.size()));
  });
}

}  // namespace

bool is_guarded(std::string_view relative_path) {
  const std::string folded = fold_case(relative_path);
  const std::vector<std::string_view> names = split(folded, '/');
  bool is_dependency = false;
  for (PathNames rest = names; !rest.empty(); rest = rest.subspan(1)) {
    if (rest.front() == ".git" && git::is_obeyed_below_dot_git(rest.subspan(1))) return true;
    if (!is_dependency && begins_with_entry(rest)) return true;
    is_dependency = is_dependency || is_dependency_folder(rest.front());
  }
  return false;
}

std::vector<std::string_view> guarded_entries(std::string_view prefix) {
  static const std::vector<std::string_view> kListed = built_in_list("guarded");
  std::vector<std::string_view> entries;
  for (const std::string_view line : kListed) {
    if (line.starts_with(prefix)) entries.push_back(line.substr(prefix.size()));
  }
  return entries;
}

std::string fold_case(std::string_view name) {
  // All that Unicode's full case folding turns into ASCII.
  constexpr auto kFolded =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"\u00df", "ss"},
                                                                    {"\u017f", "s"},
                                                                    {"\u1e9e", "ss"},
                                                                    {"\u212a", "k"},
                                                                    {"\ufb00", "ff"},
                                                                    {"\ufb01", "fi"},
                                                                    {"\ufb02", "fl"},
                                                                    {"\ufb03", "ffi"},
                                                                    {"\ufb04", "ffl"},
                                                                    {"\ufb05", "st"},
                                                                    {"\ufb06", "st"}});
  std::string folded = lowercase(name);
  if (std::ranges::all_of(name, [](unsigned char letter) { return letter < 0x80; })) return folded;
  for (const auto& [letter, plain] : kFolded) replace_all(folded, letter, plain);
  return folded;
}

bool is_policy_name(std::string_view name) {
  const std::string folded = fold_case(name);
  return folded == "corral.yaml" || folded == "egg.yaml";
}

bool is_dependency_folder(std::string_view name) {
  static const std::vector<std::string_view> kFolders = guarded_entries("deps/");
  return std::ranges::count(kFolders, name) > 0;
}

}  // namespace corral::host
