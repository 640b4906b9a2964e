// The rows of a plan are written for Linux. This says what does the same work on macOS.
#include <algorithm>
#include <array>

#include "base/path.h"
#include "plan/seatbelt/plan.h"

namespace corral::plan {
namespace {

struct Rewording {
  std::string_view area;
  std::string_view start;  // of the mechanism on Linux
  std::string_view on_macos;
};

// The first that fits.
constexpr auto kRewordings = std::to_array<Rewording>({
    {"fs", "mount of this project's own home", "Seatbelt; HOME names this project's own folder"},
    {"fs", "capped tmpfs", "Seatbelt; the run has a folder of its own instead, with no cap"},
    {"fs", "mount", "Seatbelt"},
    {"fs", "read-only mount", "Seatbelt"},
    {"fs", "read-only once", "Seatbelt"},
    {"fs", "the supervisor saves", "not on macOS: the file is read-only"},
    {"fs", "cover", "Seatbelt"},
    {"fs", "within the mount", "Seatbelt"},
    {"network", "network namespace", "Seatbelt: only the gateway's port, as a proxy"},
    {"network", "gateway: relayed to the host's loopback", "Seatbelt: direct, and not logged"},
    {"network", "gateway: relayed from the host's", "Seatbelt: the server binds it itself"},
    {"network", "Java's trust store", "a bundle in the run's folder, named by variables"},
    {"resources", "timer in init", "timer in the keeper"},
    {"resources", "watchdog (without perf", "watchdog on libproc, RLIMIT_CPU"},
    {"resources", "watchdog (can overshoot briefly; misses", "watchdog on libproc (can overshoot)"},
    {"resources", "RLIMIT_NPROC", "watchdog on libproc (can overshoot), RLIMIT_NPROC"},
});

constexpr std::array kMacosGaps = {
    "this back end has not yet run on a Mac; canaries check each launch, and corral verify the "
    "rest",
    "the command can tell whether a path exists, though not read it",
    "rules match names: a hard link made earlier reaches a denied file",
    "a program that ignores proxy variables has no network, and one that ignores HOME or TMPDIR "
    "cannot write there",
    "POSIX semaphores, and shared memory of Python and OpenMP, are shared with the host by name",
    "a folder moved into place can bring a guarded or denied name that did not exist at launch",
};

void reword(Row& row) {
  const auto* found = std::ranges::find_if(kRewordings, [&](const Rewording& rewording) {
    return row.area == rewording.area && row.mechanism.starts_with(rewording.start);
  });
  if (found != kRewordings.end()) row.mechanism = found->on_macos;
  if (row.mechanism == "nothing matches" && row.rule.starts_with("deny")) {
    row.mechanism = "Seatbelt";
  }
}

}  // namespace

void describe_for_macos(Plan& plan) {
  std::erase_if(plan.explanation.rows, [](const Row& row) { return row.rule == "temporary"; });
  std::ranges::for_each(plan.explanation.rows, reword);
  const auto add = [&](const char* area, const char* rule, std::string subject, const char* by) {
    plan.explanation.rows.push_back({area, rule, std::move(subject), {}, by});
  };
  add("env", "set", "HOME, TMPDIR and their like", "they name the private folders");
  if (!plan.network.rules.closed) {
    add("env", "set", "HTTPS_PROXY and its like",
        "they name the gateway, with this run's password");
  }
  add("process", "user", plan.launch.identity.name, "unchanged; root is refused");
  add("process", "start in", plan.launch.command.start_folder, "chdir");
  add("process", "sees", "its own processes", "Seatbelt");
  add("process", "services", "an allow-list", "Seatbelt: no keychain, clipboard, apps or DNS");
  add("process", "host sockets", "only those granted", "Seatbelt");
  add("process", "canaries", "a read, a write, a connection", "tried before the command starts");
  plan.explanation.known_gaps.insert(plan.explanation.known_gaps.begin(), kMacosGaps.begin(),
                                     kMacosGaps.end());
}

}  // namespace corral::plan
