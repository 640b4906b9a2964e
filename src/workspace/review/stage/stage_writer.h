#pragma once

// Changes that corral itself makes in a stage, while no run uses it.

#include <functional>
#include <string>
#include <string_view>

#include "workspace/review/stage/bases.h"

namespace corral::workspace {

using DenialTest = std::function<bool(const std::string& path)>;

// Copies the host's entry at `path`, with all under it, into the same place in the stage. What
// `is_denied` is left empty.
void copy_into_stage(const StagedTree& tree, const std::string& path, StageBases& bases,
                     const DenialTest& is_denied = nullptr);

// The rest are for an overlay, at a path where it shows the host's file. Each makes it stop
// following the host there, without that counting as a change of the run's.

// It goes on showing what the host has now, or lacks.
void freeze_in_stage(const StagedTree& tree, const std::string& path, StageBases& bases);

// It shows a file or link with this content, or nothing if `entry` is missing.
void pin_in_stage(const StagedTree& tree, const std::string& path, const TreeEntry& entry,
                  const std::string& content, StageBases& bases);

}  // namespace corral::workspace
