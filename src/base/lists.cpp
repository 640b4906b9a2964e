#include "base/lists.h"

#include <algorithm>

#include "base/embedded.h"
#include "base/error.h"
#include "base/text.h"

namespace corral {

std::span<const EmbeddedFile> embedded_lists();

std::vector<std::string_view> built_in_list(std::string_view name) {
  const std::span<const EmbeddedFile> lists = embedded_lists();
  const auto list = std::ranges::find(lists, name, &EmbeddedFile::name);
  if (list == lists.end()) throw Error("this build lacks profiles/" + std::string(name) + ".list");
  std::vector<std::string_view> lines = split(list->text, '\n');
  std::erase_if(lines, [](std::string_view line) { return line.starts_with('#'); });
  return lines;
}

}  // namespace corral
