#include "host/git_origin.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"
#include "policy/github.h"

namespace corral {
namespace {

// The name carries the format's version. Like trust, the notes outlast `corral clean`.
std::string origin_note(const Places& places) {
  return join_path(places.state, "origins.v1/" + std::string(name_of(places.project_state)));
}

std::string origin_url(const Places& places) {
  const std::string folder = find_repository(places.project).common_folder;
  if (folder.empty()) return "";
  const auto config = read_file(join_path(folder, "config"), kMaxGitFileBytes);
  for (const GitSetting& setting : parse_git_config(config.value_or(""))) {
    if (setting.section == "remote" && setting.subsection == "origin" && setting.key == "url") {
      return std::string(trim(setting.value));
    }
  }
  return "";
}

RepositoryName repository_at(const std::string& url) {
  const Origin origin{Origin::Layer::Flag, "--branch: origin"};
  if (url.find(':') == std::string::npos) {
    throw Error(
        "--branch needs a checkout whose origin is an https or SSH URL",
        {{"set one", "git remote add origin URL"}, {"or work in a clone", "--repo OWNER/NAME"}});
  }
  return parse_repository(url, origin);
}

// Empty where --branch could not use it.
std::string present_origin(const Places& places) {
  const std::string url = origin_url(places);
  try {
    return url.empty() ? "" : repository_at(url).text();
  } catch (const Error&) {
    return "";
  }
}

void grant_origin(Policy& policy, const Places& places) {
  const std::string url = origin_url(places);
  const RepositoryName name = repository_at(url);
  const std::optional<std::string> noted = read_file(origin_note(places), kMaxGitFileBytes);
  if (noted ? *noted != name.text() : errno != ENOENT) {
    throw coded(ErrorCode::Untrusted,
                Error(fmt::format("origin is {}, but was {} before a sandbox could change it",
                                  name.text(), noted.value_or("").empty() ? "not set" : *noted),
                      {{"if that is the repository you mean", "corral trust"}}));
  }
  grant_repository(policy, {name, policy.github.branches.front().origin});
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

void note_origin(const Places& places) {
  if (access(origin_note(places).c_str(), F_OK) < 0)
    store_file(origin_note(places), present_origin(places));
}

std::optional<std::string> trust_origin(const Places& places) {
  std::string origin = present_origin(places);
  const std::optional<std::string> noted = read_file(origin_note(places), kMaxGitFileBytes);
  if (origin.empty() || !noted || *noted == origin) return std::nullopt;
  store_file(origin_note(places), origin);
  return origin;
}

void settle_repository(Policy& policy, const Places& places) {
  if (const auto named = policy.github.repository) {
    grant_repository(policy, *named);
  } else if (!policy.github.branches.empty()) {
    grant_origin(policy, places);
  }
  if (policy.repository) policy.repository->has_lfs = has_git_lfs();
}

}  // namespace corral
