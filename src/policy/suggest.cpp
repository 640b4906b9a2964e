#include "policy/suggest.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace corral::policy {
namespace {

constexpr std::size_t kLongestQuote = 120;

// Edits from one word to the other, where swapping two neighbours counts as one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> before(to.size() + 1);
  std::vector<std::size_t> last = before;
  std::vector<std::size_t> row = before;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_name(std::string_view word, const Names& known) {
  const std::string typed = lowercase(word.substr(0, kLongestQuote));
  std::optional<std::string_view> nearest;
  std::size_t least = std::max<std::size_t>(typed.size() / 3, 1) + 1;
  for (const std::string_view name : known) {
    const std::size_t distance = edit_distance(typed, name);
    if (distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest;
}

Fix suggest(std::string_view word, const Names& known) {
  if (const auto nearest = nearest_name(word, known))
    return {"did you mean", std::string(*nearest)};
  return {"use one of", join({known.begin(), known.end()}, ", ")};
}

std::string in_quotes(std::string_view word) {
  std::string text(1, '"');
  return text.append(word.substr(0, kLongestQuote))
      .append(word.size() > kLongestQuote ? "...\"" : "\"");
}

}  // namespace corral::policy
