#pragma once

#include <string>

#include "base/address.h"
#include "base/fd.h"
#include "plan/launch_spec.h"
#include "sandbox/seatbelt/run_folder.h"

namespace corral::sandbox {

// A read, a write and a connection that work without the profile and must fail under it.
class Canaries {
 public:
  // Before the profile: throws unless each works, since a canary that cannot live proves nothing.
  Canaries(const RunFolder& folder, const plan::SeatbeltSpec& spec);

  // Under the profile: throws unless each is denied.
  void expect_denied() const;

 private:
  struct Answer {
    const char* action;
    int error;  // 0 if it worked
  };
  [[nodiscard]] std::vector<Answer> try_each() const;
  void listen_on(const SocketAddress& wanted);

  std::string decoy_;
  std::vector<std::pair<Fd, SocketAddress>> listeners_;
};

}  // namespace corral::sandbox
