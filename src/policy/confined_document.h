#pragma once

#include "base/confined.h"
#include "policy/document.h"

namespace corral::policy {

inline auto fields_of(YamlNode& node) {
  return std::tie(node.kind, node.key, node.value, node.children, node.origin);
}

// For any file but the user's own and corral's.
inline constexpr Confined kParseDocument{"policy", WorkerKind::Project, parse_document};

}  // namespace corral::policy
