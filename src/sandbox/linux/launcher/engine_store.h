#pragma once

// The folders on the host behind a run with --containers:
//
//   PROJECT/containers.v1/kept/storage        podman's storage for the project's runs
//   PROJECT/containers.v1/scratch-*/storage   that of a run that keeps none
//
// A run holds a lock on the folder that it writes.

#include "base/fd.h"
#include "sandbox/linux/engine/engine.h"

namespace corral::sandbox {

// In the supervisor, for as long as the run lasts.
class EngineStore {
 public:
  explicit EngineStore(const plan::EngineSpec& spec);
  EngineStore(const EngineStore&) = delete;
  EngineStore& operator=(const EngineStore&) = delete;
  ~EngineStore();

  [[nodiscard]] const EngineStores& paths() const { return paths_; }

 private:
  const plan::EngineSpec& spec_;
  Fd lock_;
  EngineStores paths_;
};

}  // namespace corral::sandbox
