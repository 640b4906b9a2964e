#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/channel.h"
#include "host/locations.h"
#include "policy/policy.h"
#include "record/store.h"

namespace corral::run {
class EditorBridge;
struct Creation;
}  // namespace corral::run

namespace corral::cli {

struct CloneRequest;
// What the command line, with the policy files that it leads to, asks for.
struct Request {
  host::Locations locations;
  policy::Policy policy;
  std::vector<std::string> command;  // empty for a shell; for explain, the path or host asked about
  std::string name;                  // the run's, or empty
  std::string resumed_review;        // its id, or empty
  bool json = false;
  bool quiet = false;
  bool yes = false;
  bool detach = false;
  std::string terminal;                                     // that a detached run was started from
  const Channel* console = nullptr;                         // once it is detached
  const run::Creation* creation = nullptr;                  // for corral create
  bool may_offer = false;                                   // to allow more than was asked for
  std::function<void(const record::StoredRun&)> on_record;  // told where the run is recorded
  std::shared_ptr<CloneRequest> clone;  // for --repo, until the clone is in place
  std::shared_ptr<run::EditorBridge> editor;
};

// Returns corral's exit status, or throws an Error for 125.
int run_command(Request request);

}  // namespace corral::cli
