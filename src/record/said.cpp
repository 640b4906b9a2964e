#include "record/said.h"

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/path.h"

namespace corral::record {

bool is_news(const host::Locations& locations, std::string_view topic, const std::string& text) {
  const std::string path = join_path(join_path(locations.project_state, kSaidFolder), topic);
  if (text.empty()) {
    unlink(path.c_str());
    return false;
  }
  if (read_file(path, text.size()) == text) return false;
  try {
    store_file(path, text);
  } catch (const Error&) {
    return true;  // on a full disk it is said every time
  }
  return true;
}

}  // namespace corral::record
