#include "workspace/git/hunks.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace corral::workspace {
namespace {

// Hands out ranges of a text's lines, from its start to its end.
class LineCursor {
 public:
  explicit LineCursor(std::string_view text) : text_(text) {}

  // From "-START,COUNT" or "+START". An empty range starts after that line.
  std::string_view take(std::string_view range) {
    const std::size_t comma = range.find(',');
    const auto start = number_at_start<std::size_t>(range.substr(1));
    const auto count = comma == std::string_view::npos
                           ? std::optional<std::size_t>(1)
                           : number_at_start<std::size_t>(range.substr(comma + 1));
    if (!start || !count) throw Error("git's diff cannot be read");
    const std::size_t first = advance_to(*count == 0 ? *start : *start - 1);
    return text_.substr(first, advance_to(line_ + *count) - first);
  }

 private:
  std::size_t advance_to(std::size_t line) {
    for (; line_ < line && offset_ < text_.size(); ++line_)
      offset_ = std::min(text_.find('\n', offset_), text_.size() - 1) + 1;
    if (line_ != line) throw Error("git's diff does not fit the file");
    return offset_;
  }

  std::string_view text_;
  std::size_t line_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace

std::vector<Hunk> find_hunks(ScratchGit& git, std::string_view before, std::string_view after) {
  const std::string diff =
      git.attempt({{"diff", "--no-index", git.write("before", before), git.write("after", after)}})
          .output;
  LineCursor earlier(before);
  LineCursor later(after);
  std::vector<Hunk> hunks;
  for (std::size_t at = diff.find("\n@@ "); at != std::string::npos;) {
    const std::size_t next = diff.find("\n@@ ", at + 1);
    std::string text = diff.substr(at + 1, next - at);
    const auto words = split(std::string_view(text).substr(0, text.find('\n')), ' ');
    if (words.size() < 3) throw Error("git's diff cannot be read");
    const std::string_view removed = earlier.take(words[1]);
    const std::string_view added = later.take(words[2]);
    hunks.push_back({std::move(text), removed, added});
    at = next;
  }
  return hunks;
}

std::string with_hunks(std::string_view before, const std::vector<Hunk>& hunks) {
  std::string text;
  std::size_t done = 0;
  for (const Hunk& hunk : hunks) {
    const auto start = static_cast<std::size_t>(hunk.removed.data() - before.data());
    text.append(before.substr(done, start - done)).append(hunk.added);
    done = start + hunk.removed.size();
  }
  return text.append(before.substr(done));
}

}  // namespace corral::workspace
