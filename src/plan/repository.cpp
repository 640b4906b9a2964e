#include "plan/repository.h"

#include <fmt/format.h>

#include "base/text.h"
#include "plan/bridges.h"

namespace corral::plan {
namespace {

// Not in the private home, which other runs of the project share and rewrite.
constexpr const char* kRunGitConfigPath = "/run/corral/gitconfig";

constexpr std::string_view kLfsFilter = R"([filter "lfs"]
	clean = git-lfs clean -- %f
	smudge = git-lfs smudge -- %f
	process = git-lfs filter-process
	required = true
)";

// Every name here has been checked, and needs no escape.
std::string run_git_config(const policy::RepositoryGrant& grant, host::Platform platform,
                           bool keeps_ssh) {
  const policy::RepositoryName& name = grant.name;
  std::string text = "[include]\n\tpath = /etc/gitconfig\n[push]\n\tautoSetupRemote = true\n";
  // git would hand each password that has worked to the closed keychain.
  if (platform == host::Platform::Macos) text += "[credential]\n\thelper =\n";
  if (!keeps_ssh) {
    text += fmt::format(
        "[url \"https://{0}/\"]\n\tinsteadOf = git@{1}:\n\tinsteadOf = ssh://git@{1}/\n",
        name.authority(), name.host);
  }
  if (!keeps_ssh && !grant.other_url.empty() &&
      !grant.other_url.starts_with("https://" + name.authority())) {
    text += fmt::format("[url \"{}\"]\n\tinsteadOf = {}\n", name.url(), grant.other_url);
  }
  // After a 401 git asks again, and the gateway has a new token by then. It ignores this answer.
  for (const char* suffix : {"", ".git"}) {
    text += fmt::format(
        "[credential \"https://{}/{}{}\"]\n\thelper =\n"
        "\thelper = \"!echo username=corral; echo password=corral #\"\n",
        name.authority(), name.path, suffix);
  }
  return grant.has_lfs ? text.append(kLfsFilter) : text;
}

void describe_repository(const policy::RepositoryGrant& grant, Plan& plan) {
  const auto add = [&](std::string rule, const policy::Origin& origin, std::string mechanism) {
    plan.explanation.rows.push_back({"network", std::move(rule), "", origin, std::move(mechanism)});
  };
  for (const std::string& branch : grant.branches) {
    add(fmt::format("push {} of {}", branch, grant.name.text()),
        {policy::Origin::Layer::Flag, "--branch"}, "gateway: each push's commands read");
  }
  for (const auto& [name, level] : grant.permissions) {
    add(fmt::format("{}: {}", name, policy::permission_name(level.value)), level.origin,
        name == "workflows" ? "the token's own scope" : "gateway: REST routes and GraphQL checked");
  }
  if (grant.token) {
    add("token from " + grant.token->text(), grant.token->origin,
        "gateway: added only for " + grant.name.path);
  }
}

}  // namespace

void plan_repository(const policy::RepositoryGrant& grant, Plan& plan) {
  plan.network.repository = grant;
  const bool keeps_ssh = plan.bridges && plan.bridges->git_ssh;
  Provisions provisions{{{"GIT_CONFIG_SYSTEM", kRunGitConfigPath}},
                        {{kRunGitConfigPath, run_git_config(grant, plan.platform, keeps_ssh)}}};
  if (!grant.name.is_on_github_com()) provisions.environment["GH_HOST"] = grant.name.authority();
  for (const auto& [name, value] : provisions.environment) {
    plan.explanation.rows.push_back({"env", "set", name, grant.origin, "environment filter"});
  }
  plan.launch = with_provisions(std::move(plan.launch), std::move(provisions));
  describe_repository(grant, plan);
  if (keeps_ssh && !grant.token && !grant.other_url.starts_with("https://")) return;
  plan.explanation.notices.push_back({fmt::format(
      "this run may push {} to {}, with {}", join(grant.branches, ", "), grant.name.text(),
      grant.token ? "the token from " + grant.token->text() : "no token")});
}

}  // namespace corral::plan
