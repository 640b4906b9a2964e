#include "cli/container_findings.h"

#include "host/engine_facts.h"
#include "host/platform.h"

namespace corral::cli {

std::vector<host::Finding> examine_container_tools() {
  if (host::native_platform() != host::Platform::Linux) return {};
  const host::Environment environment = host::host_environment();
  const auto finding = [](const char* check, const std::string& flag, std::vector<Fix> missing) {
    if (missing.empty())
      return host::Finding{.check = check, .detail = flag + " has what it needs"};
    return host::Finding{check, host::Finding::Status::Note, "only " + flag + " needs these",
                         std::string(check) + "-tools", std::move(missing)};
  };
  std::vector<Fix> for_images;
  if (host::find_on_path(environment, "skopeo").empty())
    for_images.push_back({"skopeo", "sudo apt-get install skopeo"});
  return {finding("containers", "--containers", host::find_engine(environment).missing),
          finding("images", "--image", std::move(for_images))};
}

}  // namespace corral::cli
