#pragma once

// Copies what a stack of layers shows into one folder. A layer may be hostile, and may change
// meanwhile.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workspace/entry.h"

namespace corral::workspace {

struct FileLayer {
  enum class Kind : std::uint8_t {
    Stage,   // a sandbox writes there
    Frozen,  // a snapshot's, which never changes
    Host,
  };

  Kind kind = Kind::Stage;
  int folder = -1;
};

struct LayerCopy {
  // The copy is frozen too, and so may share the files that never change.
  bool is_frozen = true;
  // The copy will lie on other layers, so it needs the marks that hide their files.
  bool keeps_marks = false;
  // For a path of the host's that must stay out: the text of a file in its place.
  std::function<std::optional<std::string>(const std::string& path, const TreeEntry&)> stand_in;

  struct Copied {
    const std::string& path;
    FileLayer::Kind from;
    const TreeEntry& original;
    TreeEntry copy;
    bool is_stand_in = false;
  };
  std::function<void(const Copied&)> note;

  // `layers` has the topmost first. Makes `name` in `folder`.
  void make(const std::vector<FileLayer>& layers, int folder, const std::string& name) const;
};

}  // namespace corral::workspace
