// Linked into the test-only binary alone: CORRAL_TEST_DROP names layers to leave out.

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/layers.h"
#include "base/text.h"

namespace corral {
namespace {

// Read before main, as init wipes its environment.
const char* const kSetting = std::getenv("CORRAL_TEST_DROP");
const std::string kDropped = kSetting == nullptr ? "" : kSetting;

}  // namespace

bool is_dropped(std::string_view layer) {
  return std::ranges::count(split(kDropped, ','), layer) > 0;
}

}  // namespace corral
