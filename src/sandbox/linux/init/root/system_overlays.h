#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "plan/launch_spec.h"

namespace corral::sandbox {

// The folders on the host behind --sudo and --image.
struct SystemTrees {
  std::vector<std::string> lower;  // the topmost first
  std::string changes;             // holds upper/ and work/; empty if nothing can be installed
  std::vector<Fd> opened;          // the same, in that order

  // If root launches, the supervisor does this: only it may map their owner.
  void open(const plan::Identity& identity);
};

// Makes the Installable or Image mounts, in init.
class SystemOverlays {
 public:
  SystemOverlays(const plan::LaunchSpec& spec, SystemTrees trees)
      : spec_(spec), trees_(std::move(trees)) {}

  // Before the root is built. Fills in those mounts' sources.
  void mount(std::vector<Fd>& sources);

  // Afterwards: a path that leads init, and nobody else, to what the command has installed.
  [[nodiscard]] std::string changes_path() const;

 private:
  void mount_image(std::vector<Fd>& sources);
  [[nodiscard]] Fd overlay(const std::string& path, bool has_host_layer) const;

  const plan::LaunchSpec& spec_;
  SystemTrees trees_;
  Fd upper_;
};

}  // namespace corral::sandbox
