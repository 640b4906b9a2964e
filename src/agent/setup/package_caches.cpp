#include "agent/setup/package_caches.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "agent/setup/credentials.h"
#include "agent/setup/package_tools.h"
#include "base/files.h"
#include "base/json.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/rule_paths.h"

namespace corral::agent {
namespace {

// Where a tool's own cache goes while the host's is in its usual place.
constexpr std::string_view kMovedCaches = ".cache/corral";

std::vector<HostCache> existing_caches(const UserFiles& files) {
  const std::string go_modules = files.variable("GOMODCACHE").starts_with('/')
                                     ? files.variable("GOMODCACHE")
                                     : files.path_or("GOPATH", "go") + "/pkg/mod";
  std::vector<HostCache> caches = {
      {"Maven", join_path(files.locations().home, ".m2/repository")},
      {"Gradle", files.path_or("GRADLE_USER_HOME", ".gradle") + "/caches/modules-2"},
      {"Go", go_modules + "/cache/download"}};
  std::erase_if(caches, [&](const HostCache& cache) { return !files.exists(cache.path); });
  return caches;
}

bool is_used_by_project(const HostCache& cache, const host::Locations& locations) {
  const auto tools = package_tools();
  return project_has(locations, std::ranges::find(tools, cache.tool, &PackageTool::name)->markers);
}

void put_under_maven(const HostCache& cache, PackageSettings& settings) {
  host::SettingsCopy& copy = settings.files[".m2/settings.xml"];
  if (copy.text && !copy.text->starts_with('<')) return;  // it could not be parsed
  copy.text = with_maven_cache(copy.text.value_or("<settings/>"), cache.path,
                               fmt::format("${{user.home}}/{}/maven", kMovedCaches));
  settings.variables["MAVEN_OPTS"] = "-Daether.offline.protocols=file";
}

void put_under_gradle(const HostCache& cache, const std::string& own, PackageSettings& settings) {
  settings.variables["GRADLE_RO_DEP_CACHE"] = parent_of(cache.path);
  settings.variables["GRADLE_USER_HOME"] = own + "/gradle";
  for (const auto& [place, copy] : std::map(settings.files)) {
    if (!is_within(place, ".gradle")) continue;
    settings.files[fmt::format("{}/gradle/{}", kMovedCaches, relative_to(place, ".gradle"))] = copy;
  }
}

// Go's downloads are laid out as a proxy serves them.
void put_under_go(const HostCache& cache, const std::string& own, PackageSettings& settings) {
  settings.variables["GOMODCACHE"] = own + "/go";
  settings.variables["GOPROXY"] = fmt::format(
      "file://{},{}", cache.path,
      settings.go_proxy.empty() ? "https://proxy.golang.org,direct" : settings.go_proxy);
}

// Each version by itself, so that others can be installed beside them. Playwright's folder also
// holds browsers' profiles, with their cookies.
void show_browsers(const UserFiles& files, SetupGrants& grants, PackageSettings& settings) {
  const auto show_versions = [&](const std::string& folder, std::string_view patterns) {
    bool has_any = false;
    if (!files.exists(folder)) return has_any;
    for (const FolderEntry& entry : entries_of(AT_FDCWD, folder)) {
      if (entry.kind != FolderEntry::Kind::Folder || !matches_any_name(patterns, entry.name)) {
        continue;
      }
      grants.show(join_path(folder, entry.name), "browsers for tests");
      has_any = true;
    }
    return has_any;
  };
  const std::string mac_caches = join_path(files.locations().home, "Library/Caches");
  const std::string caches =
      files.exists(mac_caches) ? mac_caches : files.path_or("XDG_CACHE_HOME", ".cache");
  const std::string named = files.variable("PLAYWRIGHT_BROWSERS_PATH");
  const std::string playwright = named.starts_with('/') ? named : caches + "/ms-playwright";
  if (named == "0") settings.variables["PLAYWRIGHT_BROWSERS_PATH"] = named;
  if (show_versions(playwright, "chromium*-[0-9]* firefox*-[0-9]* webkit*-[0-9]* ffmpeg*-[0-9]*")) {
    // It would try to remove the versions that this project does not use.
    settings.variables["PLAYWRIGHT_SKIP_BROWSER_GC"] = "1";
    if (named.starts_with('/') || !files.variable("XDG_CACHE_HOME").empty()) {
      settings.variables["PLAYWRIGHT_BROWSERS_PATH"] = playwright;
    }
  }
  show_versions(caches + "/Cypress", "[0-9]*");
  const std::string puppeteer = join_path(files.locations().home, ".cache/puppeteer");
  for (const FolderEntry& browser : entries_of(AT_FDCWD, puppeteer)) {
    show_versions(join_path(puppeteer, browser.name), "linux* mac*");
  }
}

}  // namespace

std::vector<HostCache> caches_for_project(const UserFiles& files) {
  std::vector<HostCache> caches = existing_caches(files);
  std::erase_if(caches, [&](const HostCache& cache) {
    return !is_used_by_project(cache, files.locations());
  });
  return caches;
}

void use_host_caches(const policy::Policy& policy, const host::HostFacts& host, UserFiles& files,
                     SetupGrants& grants, PackageSettings& settings) {
  show_browsers(files, grants, settings);
  const std::string own = join_path(host.locations.named_home, kMovedCaches);
  for (HostCache& cache : existing_caches(files)) {
    cache.path = resolve(cache.path).path;
    if (!grants.is_visible(cache.path)) {
      if (!is_used_by_project(cache, host.locations)) continue;
      files.leave_behind(cache.tool + "'s cache", "--ro " + shell_quote(cache.path));
    } else if (!host::is_within_rule(policy, host, host::is_write_grant, cache.path)) {
      if (cache.tool == "Maven") put_under_maven(cache, settings);
      if (cache.tool == "Gradle") put_under_gradle(cache, own, settings);
      if (cache.tool == "Go") put_under_go(cache, own, settings);
    }
  }
  // Under Plug'n'Play the packages are not in the project at all.
  if (project_has(host.locations, ".pnp.cjs") && !project_has(host.locations, ".yarn/cache")) {
    grants.show(join_path(host.locations.home, ".yarn/berry/cache"), "Yarn's packages", false);
  }
}

void match_pnpm_store(const UserFiles& files, PackageSettings& settings) {
  if (settings.names_pnpm_store || !project_has(files.locations(), "package.json")) return;
  const std::string named = files.variable("PNPM_HOME");
  const std::string folder =
      named.starts_with('/') ? named : files.path_or("XDG_DATA_HOME", ".local/share") + "/pnpm";
  const bool is_in_home =
      is_within(folder, files.locations().home) || is_within(folder, files.locations().named_home);
  const std::string store = is_in_home ? folder + "/store" : "~/.local/share/pnpm/store";
  const auto add = [&](const char* place, const std::string& line) {
    std::optional<std::string>& text = settings.files[place].text;
    text = text.value_or("") + line;
  };
  add(".config/pnpm/rc", fmt::format("store-dir={}\n", Json(store).compact()));
  if (!settings.files[".config/pnpm/config.yaml"].text) {
    add(".config/pnpm/config.yaml", fmt::format("storeDir: {}\n", Json(store).compact()));
  } else {
    settings.variables["pnpm_config_store_dir"] = store;
  }
}

}  // namespace corral::agent
