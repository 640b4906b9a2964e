#pragma once

// All that corral-init is told. It is executed afresh, so it has nothing else of the supervisor's.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/grant.h"
#include "plan/launch_spec.h"
#include "sandbox/command_streams.h"
#include "sandbox/linux/engine/engine.h"
#include "sandbox/linux/init/limits/limiter.h"
#include "sandbox/linux/init/root/system_overlays.h"
#include "sandbox/linux/messages.h"

namespace corral::sandbox {

struct LaunchDescription {
  plan::LaunchSpec spec;
  CommandStreams streams;
  InitLink supervisor;
  std::vector<Fd> sources;  // opened already if root launches
  LimitSetup limits;
  Channel late_covers;                      // if the spec covers new files
  std::optional<SystemTrees> system_trees;  // under --sudo or --image
  EngineStores engine_stores;
};

// Writes it to the file, and changes nothing in `description`. Gives the descriptors that init must
// inherit under their numbers.
std::vector<int> encode_launch(LaunchDescription& description, int file);

// Takes over the descriptors that the bytes name, and closes all others but the standard three.
// Throws if the bytes are not one whole description. Those that it took then stay open, so that
// init can say why before the supervisor sees it gone.
void decode_launch(std::string_view bytes, LaunchDescription& description);

// What init is told later, for `corral allow`. Its descriptors travel beside it.
struct GrantDescription {
  plan::GrantSpec spec;
  std::vector<WritablePlace> places;
};

void encode_grant(GrantDescription& description, int file);
GrantDescription decode_grant(std::string_view bytes);

}  // namespace corral::sandbox
