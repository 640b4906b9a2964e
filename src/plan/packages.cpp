#include "plan/packages.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "base/path.h"
#include "plan/system_files.h"

namespace corral::plan {
namespace {

using ToolVariable = std::pair<std::string_view, std::string_view>;

// Yarn 1 has a variable too, but later ones refuse to start with it. `uv pip` has none.
constexpr std::string_view kOldYarnSettings = ".yarn/config";
constexpr const char* kOldYarnWithoutScripts = "--ignore-scripts true\n";
constexpr std::string_view kOwnSettingsFolder = ".local/state/corral-settings";

constexpr auto kWithoutScripts = std::to_array<ToolVariable>({
    {"npm_config_ignore_scripts", "true"},
    {"pnpm_config_ignore_scripts", "true"},
    {"YARN_ENABLE_SCRIPTS", "false"},
    {"PIP_ONLY_BINARY", ":all:"},
});

constexpr auto kFromCacheAlone = std::to_array<ToolVariable>({
    {"npm_config_offline", "true"},
    {"pnpm_config_offline", "true"},
    {"UV_OFFLINE", "1"},
    {"CARGO_NET_OFFLINE", "true"},
    {"GOPROXY", "off"},
});

void set_for_tools(std::span<const ToolVariable> settings, const policy::Origin& origin,
                   const policy::Policy& policy, Plan& plan) {
  for (const auto& [view, value] : settings) {
    const std::string name(view);
    if (policy.env.set.contains(name)) continue;
    plan.launch.command.environment[name] = value;
    plan.explanation.rows.push_back({"env", "set", fmt::format("{}={}", name, value), origin,
                                     "a setting of the tool, not a lock"});
  }
}

void turn_scripts_off(const policy::Origin& origin, const policy::Policy& policy, Plan& plan) {
  set_for_tools(kWithoutScripts, origin, policy, plan);
  const std::string folder = join_path(plan.locations.named_home, kOwnSettingsFolder);
  set_for_tools(std::array{ToolVariable{"XDG_CONFIG_DIRS", folder}}, origin, policy, plan);
  const auto set_by_file = [&](std::string_view tool, const std::string& path, const char* text) {
    plan.launch.home_files.fresh[path] = text;
    if (is_in_private_home(plan, path)) return;
    plan.explanation.notices.push_back(
        {fmt::format("{}: scripts stay on for {}, as a rule covers the place of ~/{}",
                     origin.text(), tool, path),
         true});
  };
  set_by_file("uv", join_path(kOwnSettingsFolder, "uv/uv.toml"), "no-build = true\n");
  set_by_file("Yarn 1", std::string(kOldYarnSettings), kOldYarnWithoutScripts);
}

}  // namespace

void plan_packages(const policy::Policy& policy, Plan& plan) {
  const policy::PackagePolicy& packages = policy.packages;
  if (packages.scripts && !packages.scripts->value) {
    turn_scripts_off(packages.scripts->origin, policy, plan);
  } else {
    plan.launch.home_files.outdated[std::string(kOldYarnSettings)] = kOldYarnWithoutScripts;
  }
  const std::optional<policy::Origin>& closed = policy.network.closed;
  if (closed && closed->layer == policy::Origin::Layer::Flag) {
    // The host's cache may be Go's first proxy, and needs no network.
    const std::string proxies = plan.launch.command.environment["GOPROXY"];
    set_for_tools(kFromCacheAlone, *closed, policy, plan);
    if (proxies.starts_with("file://")) {
      plan.launch.command.environment["GOPROXY"] = proxies.substr(0, proxies.find(','));
    }
  }
  if (packages.min_age && packages.min_age->value.count() > 0) {
    plan.network.min_package_age = packages.min_age->value;
    const std::chrono::duration<double, std::ratio<86400>> days = packages.min_age->value;
    plan.explanation.rows.push_back(
        {"network", fmt::format("min_age {:.4g} days", days.count()), "", packages.min_age->origin,
         "gateway: newer versions refused on npm's and PyPI's public registries"});
  }
}

}  // namespace corral::plan
