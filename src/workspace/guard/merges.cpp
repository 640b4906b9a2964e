#include "workspace/guard/merges.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>

namespace corral::workspace {
namespace {

constexpr std::size_t kMostVersionsMerged = 8;
constexpr std::size_t kMostLinesMerged = 1000;

using TextLines = std::vector<std::string_view>;

TextLines lines_with_ends(std::string_view text) {
  TextLines lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size()))
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  return lines;
}

// For each two places, the length of the longest common subsequence of what follows them.
std::vector<std::vector<std::uint16_t>> common_lengths(const TextLines& one,
                                                       const TextLines& other) {
  std::vector lengths(one.size() + 1, std::vector<std::uint16_t>(other.size() + 1));
  for (std::size_t row = one.size(); row-- > 0;) {
    for (std::size_t column = other.size(); column-- > 0;) {
      lengths[row][column] = one[row] == other[column]
                                 ? static_cast<std::uint16_t>(lengths[row + 1][column + 1] + 1)
                                 : std::max(lengths[row + 1][column], lengths[row][column + 1]);
    }
  }
  return lengths;
}

bool is_merge_of_two(std::string_view text, const TextLines& one, const TextLines& other) {
  const auto lengths = common_lengths(one, other);
  std::set<std::size_t> reached = {0};  // how much of `text` the choices so far can give
  const auto choose = [&](const std::string& first, const std::string& second) {
    std::set<std::size_t> next;
    for (const std::size_t place : reached) {
      if (text.substr(place).starts_with(first)) next.insert(place + first.size());
      if (text.substr(place).starts_with(second)) next.insert(place + second.size());
    }
    reached = std::move(next);
  };
  std::string first;
  std::string second;
  for (std::size_t row = 0, column = 0; row < one.size() || column < other.size();) {
    const bool has_both = row < one.size() && column < other.size();
    if (has_both && one[row] == other[column]) {
      choose(first.append(one[row++]), second.append(other[column++]));
      first.clear();
      second.clear();
    } else if (has_both ? lengths[row + 1][column] >= lengths[row][column + 1] : row < one.size()) {
      first += one[row++];
    } else {
      second += other[column++];
    }
  }
  choose(first, second);
  return reached.contains(text.size());
}

}  // namespace

std::size_t lines_apart(std::string_view one, std::string_view other) {
  TextLines first = lines_with_ends(one);
  TextLines second = lines_with_ends(other);
  std::ranges::sort(first);
  std::ranges::sort(second);
  TextLines apart;
  std::ranges::set_symmetric_difference(first, second, std::back_inserter(apart));
  return apart.size();
}

bool has_no_new_line(std::string_view before, std::string_view after) {
  const TextLines wanted = lines_with_ends(after);
  auto next = wanted.begin();
  for (const std::string_view line : lines_with_ends(before)) {
    if (next != wanted.end() && *next == line) ++next;
  }
  return next == wanted.end();
}

bool is_clean_merge(std::string_view text, std::vector<std::string_view> versions) {
  const auto is_long = [](std::string_view it) {
    return static_cast<std::size_t>(std::ranges::count(it, '\n')) > kMostLinesMerged;
  };
  std::erase_if(versions, is_long);
  if (versions.size() < 2 || is_long(text)) return false;
  std::set<std::pair<std::size_t, std::string_view>> by_distance;
  for (const std::string_view version : versions)
    by_distance.emplace(lines_apart(text, version), version);
  const TextLines wanted = lines_with_ends(text);
  std::vector<TextLines> nearest;
  for (const auto& [distance, version] : by_distance) {
    if (nearest.size() == kMostVersionsMerged) break;
    const TextLines lines = lines_with_ends(version);
    const bool is_found = std::ranges::any_of(nearest, [&](const TextLines& earlier) {
      std::set<std::string_view> both(lines.begin(), lines.end());
      both.insert(earlier.begin(), earlier.end());
      return std::ranges::all_of(wanted, [&](std::string_view it) { return both.contains(it); }) &&
             is_merge_of_two(text, earlier, lines);
    });
    if (is_found) return true;
    nearest.push_back(lines);
  }
  return false;
}

}  // namespace corral::workspace
