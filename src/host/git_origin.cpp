#include "host/git_origin.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"
#include "host/git_remotes.h"
#include "policy/github.h"

namespace corral::host {
namespace {

// The name carries the format's version. Like trust, the notes outlast `corral clean`.
std::string origin_note(const Locations& locations) {
  return join_path(locations.state, "origins.v1/" + std::string(name_of(locations.project_state)));
}

std::string origin_url(const Locations& locations) {
  const std::string folder = git::find_repository(locations.project).common_folder;
  if (folder.empty()) return "";
  const auto config = read_file(join_path(folder, "config"), git::kMaxGitFileBytes);
  for (const git::GitSetting& setting : git::parse_git_config(config.value_or(""))) {
    if (setting.section == "remote" && setting.subsection == "origin" && setting.key == "url") {
      return std::string(trim(setting.value));
    }
  }
  return "";
}

policy::RepositoryName repository_at(const std::string& url) {
  const policy::Origin origin{policy::Origin::Layer::Flag, "--branch: origin"};
  if (url.find(':') == std::string::npos) {
    throw Error(
        "--branch needs a checkout whose origin is an https or SSH URL",
        {{"set one", "git remote add origin URL"}, {"or work in a clone", "--repo OWNER/NAME"}});
  }
  return policy::parse_repository(url, origin);
}

// Empty where --branch could not use it.
std::string present_origin(const Locations& locations) {
  const std::string url = origin_url(locations);
  try {
    return url.empty() ? "" : repository_at(url).text();
  } catch (const Error&) {
    return "";
  }
}

void grant_origin(policy::Policy& policy, const Locations& locations) {
  const std::string url = origin_url(locations);
  const policy::RepositoryName name = repository_at(url);
  const std::optional<std::string> noted = read_file(origin_note(locations), git::kMaxGitFileBytes);
  if (noted ? *noted != name.text() : errno != ENOENT) {
    throw coded(ErrorCode::Untrusted,
                Error(fmt::format("origin is {}, but was {} before a sandbox could change it",
                                  name.text(), noted.value_or("").empty() ? "not set" : *noted),
                      {{"if that is the repository you mean", "corral trust"}}));
  }
  policy::grant_repository(policy, {name, policy.github.branches.front().origin});
  const bool needs_no_escape = url.find_first_of("\"\\#; \t\n") == std::string::npos;
  if (policy.repository && needs_no_escape) policy.repository->other_url = url;
}

bool has_git_lfs() {
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path == nullptr ? "" : path, ':'), [](std::string_view folder) {
    return folder.starts_with('/') && access(join_path(folder, "git-lfs").c_str(), X_OK) == 0;
  });
}

}  // namespace

void note_origin(const Locations& locations) {
  if (access(origin_note(locations).c_str(), F_OK) == 0) return;
  trust_remotes(locations);
  store_file(origin_note(locations), present_origin(locations));
}

std::optional<std::string> trust_origin(const Locations& locations) {
  std::string origin = present_origin(locations);
  const std::optional<std::string> noted = read_file(origin_note(locations), git::kMaxGitFileBytes);
  if (origin.empty() || !noted || *noted == origin) return std::nullopt;
  store_file(origin_note(locations), origin);
  return origin;
}

void settle_repository(policy::Policy& policy, const Locations& locations) {
  if (const auto named = policy.github.repository) {
    policy::grant_repository(policy, *named);
  } else if (!policy.github.branches.empty()) {
    grant_origin(policy, locations);
  }
  if (policy.repository) policy.repository->has_lfs = has_git_lfs();
}

}  // namespace corral::host
