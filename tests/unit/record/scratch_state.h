#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/remove_tree.h"
#include "host/locations.h"
#include "record/reader.h"

namespace corral::record {

// A state folder of its own for each test.
class ScratchState : public testing::Test {
 public:
  ScratchState() {
    if (mkdtemp(root_.data()) == nullptr) throw_errno("create", root_);
    locations_.project = locations_.current = "/home/you/project";
    locations_.state = root_ + "/corral";
    locations_.project_state = locations_.state + "/projects/project";
  }

  ~ScratchState() override {
    const Fd temporary(open(testing::TempDir().c_str(), O_RDONLY | O_CLOEXEC));
    remove_tree(temporary.get(), root_.substr(testing::TempDir().size()));
  }

 protected:
  [[nodiscard]] RunLog read_run(const std::string& id = "") const {
    RecordReader reader(find_run(locations_, id));
    reader.read_more();
    return reader.log();
  }

  std::string root_ = testing::TempDir() + "corral-state-XXXXXX";
  host::Locations locations_;
};

// The message of the Error that `action` throws.
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace corral::record
