#pragma once

// The Agent Client Protocol's fs/* methods. They run in the sandbox, which is all that limits them.

#include "base/json.h"

namespace corral::editor {

// Each returns the result, or throws an Error.
Json read_text_file(const Json& params);
Json write_text_file(const Json& params);

}  // namespace corral::editor
