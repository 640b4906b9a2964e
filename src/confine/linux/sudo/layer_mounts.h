#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "confine/linux/sudo/system_layers.h"
#include "plan/plan.h"

namespace corral {

// Makes the plan's Installable mounts. The supervisor makes this, and init inherits it.
class LayerMounts {
 public:
  // If root launches, opens the layers now: only the supervisor may map their owner.
  LayerMounts(const Plan& plan, SystemLayers::Paths paths);

  [[nodiscard]] std::vector<int> descriptors() const;

  // In init, before the root is built. Fills in those mounts' sources.
  void mount(std::vector<Fd>& sources);

  // Afterwards: a path that leads init, and nobody else, to what the command has installed.
  [[nodiscard]] std::string changes_path() const;

 private:
  void open_trees();
  [[nodiscard]] Fd overlay(const std::string& path) const;

  const Plan& plan_;
  SystemLayers::Paths paths_;
  std::vector<Fd> trees_;  // the lower layers, then the changes
  Fd upper_;
};

}  // namespace corral
