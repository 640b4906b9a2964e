#include "target.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/path.h"
#include "base/remove_tree.h"
#include "base/report.h"
#include "base/text.h"

namespace corral::fuzz {
namespace {

// libFuzzer closes the first, where corral reports each damaged file.
const Fd kErrors = duplicate(STDERR_FILENO);

class ScratchFolder {
 public:
  ScratchFolder() {
    const char* parent = std::getenv("TMPDIR");
    path_ = join_path(parent == nullptr ? "/tmp" : parent, "corral-fuzz-XXXXXX");
    if (mkdtemp(path_.data()) == nullptr) throw_errno("make", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    remove_tree(make_folders(std::string(parent_of(path_))).get(), std::string(name_of(path_)));
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

void expect(bool holds, std::string_view property) {
  if (holds) return;
  write_all(kErrors.get(), "failed property: " + printable(property) + "\n");
  std::abort();
}

std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

std::vector<std::string_view> pieces_of(std::string_view input) {
  std::minstd_rand random(std::hash<std::string_view>()(input));
  const std::size_t longest = 1 + input.size() / (2 + random() % 30);
  std::vector<std::string_view> pieces;
  while (!input.empty()) {
    pieces.push_back(input.substr(0, 1 + random() % longest));
    input.remove_prefix(pieces.back().size());
  }
  return pieces;
}

std::vector<std::string> arrivals_of(std::string_view input) {
  std::vector<std::string> arrivals;
  std::size_t size = 0;
  for (const std::string_view piece : pieces_of(input)) {
    arrivals.emplace_back(input.substr(0, size += piece.size()));
  }
  return arrivals;
}

const std::string& scratch_folder() {
  static const ScratchFolder kFolder;
  return kFolder.path();
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_only_text(std::string_view text) {
  return std::ranges::all_of(split(text, '\n'),
                             [](std::string_view line) { return printable(line) == line; });
}

bool accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    expect(is_only_text(render(error)), "a refusal is only text");
    return false;
  }
}

}  // namespace corral::fuzz
