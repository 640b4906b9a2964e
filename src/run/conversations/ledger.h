#pragma once

// How long each conversation's two files were when they last had the same messages. It lies in the
// project's state, out of the sandbox's reach.

#include <cstddef>
#include <map>
#include <string>

#include "base/fd.h"

namespace corral::run {

class ConversationLedger {
 public:
  struct Sizes {
    std::size_t on_host = 0;
    std::size_t inside = 0;
  };

  // Other runs wait until it is dropped.
  explicit ConversationLedger(const std::string& project_state);

  [[nodiscard]] bool knows(const std::string& path) const { return sizes_.contains(path); }
  [[nodiscard]] Sizes sizes_of(const std::string& path) const;
  void set(const std::string& path, Sizes sizes);

 private:
  Fd folder_;
  std::map<std::string, Sizes> sizes_;  // by the path from the home, which has no space
};

}  // namespace corral::run
