#pragma once

#include <cstddef>
#include <list>
#include <optional>

#include "sandbox/linux/init/root/cover_watch.h"
#include "sandbox/linux/init/root/special_files.h"
#include "sandbox/linux/late_covers.h"
#include "sandbox/linux/launch_description.h"

namespace corral::sandbox {

// init's end of Sandbox::grant(). A grant is built as a root of its own, with all its covers, where
// the command cannot go. One move then puts it in place.
class GrantService {
 public:
  GrantService(const Channel& supervisor, Limiter& limiter, EventLoop& loop)
      : supervisor_(supervisor), limiter_(limiter), loop_(loop) {}

  // A failure before the move is the answer. One after it throws, which ends the run.
  void serve(InitMessage request);

 private:
  struct Grant {
    GrantDescription description;
    Channel late_covers;
    std::optional<Root> root;
    std::optional<SpecialFileCovers> special_files;
    std::optional<CoverWatch> covers;
    std::optional<LateCoverServer> late_server;
  };

  void build(Grant& grant, Fd source, const std::string& site);

  const Channel& supervisor_;
  Limiter& limiter_;
  EventLoop& loop_;
  std::list<Grant> grants_;
  std::size_t requests_ = 0;
};

}  // namespace corral::sandbox
