#include <fmt/format.h>
#include <unistd.h>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dialogue.h"
#include "cli/project_presets.h"
#include "host/find_locations.h"
#include "host/locations.h"
#include "host/trust.h"
#include "run/prepare/foreign_policy.h"

namespace corral::cli {
namespace {

constexpr std::string_view kFirstPolicy =
    R"(# What commands may reach under corral, beyond this project and the system's programs.
# After an edit that allows more, run `corral trust`. `corral explain` shows the result.

# Hosts. A preset can only download. An agent gets its own API without a rule.
{}

# Paths outside the project (ro:, rw:), and paths to keep from the command (deny:).
# For example: ["ro:~/data", "deny:**/.env"]
fs: []

# Variables to pass on, beyond PATH, HOME and the locale.
# env: [NODE_ENV]

# resources: {{memory: 8GB, timeout: 2h}}
)";

std::string first_policy(const std::vector<std::string>& presets) {
  const std::string network = presets.empty()
                                  ? "# network:\n#   - preset:npm\n#   - docs.example.com"
                                  : "network:\n  - preset:" + join(presets, "\n  - preset:");
  return fmt::format(kFirstPolicy, network);
}

void refuse_second_policy(const host::Locations& locations) {
  for (const char* name : {"corral.yaml", "egg.yaml", "corral.yml", "egg.yml"}) {
    const std::string path = join_path(locations.project, name);
    if (!has_entry(path) || run::is_another_tools_file(path)) continue;
    throw Error(abbreviate(path, locations.home) + " exists already",
                {{"to see what it allows", "corral explain"},
                 {"to find what it lacks", "corral learn -- COMMAND"}});
  }
}

void write_first_policy(const policy::PolicyText& policy) {
  const Fd file = open_no_links(AT_FDCWD, policy.path, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (!file) throw_errno("create", policy.path);
  if (write_all(file.get(), policy.content)) return;
  const int code = errno;
  unlink(policy.path.c_str());
  throw SystemError("write " + policy.path, code);
}

}  // namespace

int init_main(const Words& words) {
  parse_arguments(
      {.synopsis = "corral init",
       .summary = "Write a short corral.yaml for the project's toolchains, and trust it.",
       .flags = {{"--yes", "", "Ask for no confirmation"}}},
      words);
  const host::Locations locations = host::find_locations();
  if (!host::can_be_project(locations)) {
    throw Error(abbreviate(locations.project, locations.home) + " is not a project",
                {{"fix", "run this in a project's folder"},
                 {"for every project, write",
                  abbreviate(locations.config, locations.home) + "/config.yaml"}});
  }
  refuse_second_policy(locations);
  const std::vector<std::string> presets = presets_of_project(locations, true);
  const policy::PolicyText policy{join_path(locations.project, "corral.yaml"),
                                  first_policy(presets)};
  write_first_policy(policy);
  host::record_trust(locations, {policy});
  print_output(fmt::format(
      "Wrote and trusted {}\n{}\n", printable(abbreviate(policy.path, locations.home)),
      presets.empty() ? "It allows no host, as no toolchain was found."
                      : "It allows downloads from preset:" + join(presets, ", preset:") + "."));
  return 0;
}

}  // namespace corral::cli
