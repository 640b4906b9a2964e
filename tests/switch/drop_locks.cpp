// Linked into the test-only binary alone: CORRAL_TEST_DROP names layers to leave out.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/test_switches.h"
#include "base/text.h"

namespace corral {
namespace {

// Read before main, as the command's process replaces its environment.
const char* const kSetting = std::getenv("CORRAL_TEST_DROP");
const std::string kDropped = kSetting == nullptr ? "" : kSetting;

}  // namespace

bool is_dropped(std::string_view protection) {
  return std::ranges::count(split(kDropped, ','), protection) > 0;
}

std::vector<std::string> test_variables() {
  std::vector<std::string> variables;
  for (const std::string name : {"CORRAL_TEST_DROP", "CORRAL_TEST_STAGES"}) {
    if (const char* value = std::getenv(name.c_str())) variables.push_back(name + "=" + value);
  }
  return variables;
}

}  // namespace corral
