
#include "base/report.h"
#include "sandbox/linux/command/gvisor/bundle.h"
#include "sandbox/linux/helpers/gvisor/roles.h"

namespace corral::sandbox {

sigset_t block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  check(sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
  return all;
}

}  // namespace corral::sandbox

int main(int count, char** words) {
  try {
    const std::string_view role = count == 3 ? words[1] : "";
    if (role == "outside") return corral::sandbox::stand_outside_gvisor(words[2]);
    if (role == "inside")
      return corral::sandbox::be_init_inside_gvisor(corral::sandbox::spec_inside_gvisor(words[2]),
                                                    words[0]);
    corral::report("corral-gvisor is started by corral --runtime gvisor");
  } catch (const corral::Error& error) {
    corral::report(error);
  } catch (const std::exception& error) {
    corral::report(error.what());
  }
  return corral::kExitRefused;
}
