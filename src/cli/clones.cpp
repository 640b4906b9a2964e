#include "cli/clones.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/children.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/dialogue.h"
#include "cli/project_presets.h"
#include "host/find_locations.h"
#include "host/git_origin.h"
#include "network/secrets/broker_link.h"
#include "policy/compose.h"
#include "policy/glob.h"
#include "run/prepare/make_plan.h"
#include "run/prepare/policy_files.h"
#include "run/supervise.h"
#include "workspace/clone/unpushed.h"

namespace corral::cli {
namespace {

// Paths in flags still start at the folder that the user is in.
policy::Policy policy_in_clone(const CloneRequest& asked, const workspace::Clone& clone,
                               const Words& command) {
  const host::Locations locations = host::with_project(asked.started_in, clone.path());
  policy::Policy policy;
  try {
    policy = run::load_policy(locations, asked.policy_file, asked.flags, command);
  } catch (const Error& error) {
    if (asked.policy_file || !run::has_project_policy(locations)) throw;
    std::vector<Fix> fixes = error.fixes();
    fixes.insert(fixes.begin(), {"go to the clone", "cd " + shell_quote(locations.project)});
    fixes.push_back({"or use a policy of your own", "--policy FILE"});
    throw Error(error.what(), fixes);
  }
  if (const std::optional<policy::Origin>& replaced = policy.fs.project_replaced) {
    throw policy::error_at(*replaced,
                           "this takes away the project's grant, which --repo needs for its clone",
                           {{"fix", "grant other folders with fs: [\"rw:PATH\"]"}});
  }
  return policy;
}

// Claims a clone if the request holds none, and makes it the request's project.
workspace::Clone& enter_clone(Request& request) {
  CloneRequest& asked = *request.clone;
  const host::Locations& here = asked.started_in;
  if (!asked.clone) {
    const policy::GithubSettings named =
        policy::read_flags(asked.flags, {here.home, here.project, here.current, here.config})
            .github;
    std::vector<std::string> branches(named.branches.size());
    std::ranges::transform(named.branches, branches.begin(), &policy::Setting<std::string>::value);
    asked.clone = workspace::Clone::claim(
        here, named.repository.value_or(policy::Setting<policy::RepositoryName>{}).value, branches);
  }
  request.locations = host::with_project(here, asked.clone->path());
  request.locations.current = request.locations.project;
  return *asked.clone;
}

// The user's network and limits, the clone, and nothing else.
plan::Plan plan_for_git(const Request& request, const Words& words) {
  policy::Policy policy = policy::compose_policy({}, "");
  policy.isolation.value = policy::Isolation::Strict;  // for a home that no earlier run has written
  policy.network = request.policy.network;
  policy.repository = request.policy.repository;
  policy.resources.disk = request.policy.resources.disk;
  policy.env.set["GIT_TERMINAL_PROMPT"] = {"0"};
  plan::Plan plan = run::make_plan(policy, request.locations, words);
  plan.explanation.notices.clear();
  // No command has been here yet, and git has to write the files that are guarded from then on.
  plan.workspace.guard = {};
  plan.launch.seatbelt.future_guarded.clear();
  std::erase_if(plan.launch.mounts, [&](const plan::Mount& mount) {
    return mount.is_cover() && is_within(mount.path, plan.locations.project);
  });
  return plan;
}

enum class Output { Shown, Dropped };

// In a process of its own, as a launch changes its process for good.
int run_git(const Request& request, const Words& words, Output output = Output::Shown) {
  plan::Plan plan = plan_for_git(request, words);
  const pid_t child = check(fork(), "start git");
  if (child == 0) {
    exit_with([&] {
      // Standard input and output are the command's.
      const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
      dup2(nothing.get(), STDIN_FILENO);
      dup2(output == Output::Shown ? STDERR_FILENO : nothing.get(), STDOUT_FILENO);
      return run::supervise(std::move(plan), {.quiet = request.quiet});
    });
  }
  return wait_for_child(child);
}

void fill_clone(const Request& request, const policy::RepositoryGrant& grant,
                workspace::Clone& clone) {
  const std::string verbosity = request.quiet ? "--quiet" : "--progress";
  const std::string tags =
      fmt::format("remote.origin.fetch=+refs/tags/*:{}/*", workspace::kServerTags);
  if (run_git(request, {"git", "clone", verbosity, "-c", tags, "--", grant.name.url(), "."}) != 0) {
    const std::string config = abbreviate(request.locations.config, request.locations.home);
    throw Error(
        "cannot clone " + grant.name.url(),
        {{"if it needs another token", "github: {tokens: ...} in " + config + "/config.yaml"}});
  }
  // The command cannot add the hook that uploads large files, as hooks are guarded.
  if (grant.has_lfs) run_git(request, {"git", "lfs", "update"}, Output::Dropped);
  const auto branch = std::ranges::find_if_not(grant.branches, policy::is_glob);
  if (branch == grant.branches.end()) return;
  const bool exists = workspace::has_remote_branch(request.locations, clone.path(), *branch);
  if (run_git(request, {"git", "switch", verbosity, exists ? "--" : "--create", *branch}) != 0) {
    throw Error("cannot check out " + *branch);
  }
}

void make_clone(const Request& request, const policy::RepositoryGrant& grant,
                workspace::Clone& clone) {
  // Any password is asked for now, while the terminal is the user's.
  const plan::Plan plan = plan_for_git(request, {});
  static_cast<void>(
      network::BrokerProcess::hold(request.locations)->open_vault(plan.network, plan.launch));
  if (!request.quiet) report("cloning " + grant.name.text() + " into " + clone.path());
  clone.begin_cloning();
  try {
    fill_clone(request, grant, clone);
  } catch (const Error&) {
    clone.remove();
    throw;
  }
  host::trust_origin(request.locations);
  clone.begin_work();
}

void leave_clone(const Request& request, const policy::RepositoryGrant& grant,
                 workspace::Clone& clone) {
  if (clone.is_in_use()) return;
  const std::string work = workspace::unpushed_work(request.locations, clone.path());
  if (work.empty()) return clone.remove();
  std::string again = "corral --repo " + shell_quote(grant.name.text());
  for (const std::string& branch : grant.branches) again += " --branch " + shell_quote(branch);
  report(Error(fmt::format("the clone stays, with {}: {}", work, clone.path()),
               {{"to go on with it", again + " ..."}, {"to remove it", "corral clean"}}));
}

}  // namespace

void request_clone(const Arguments& arguments, Request& request) {
  std::vector<policy::Flag> flags = arguments.flags;
  if (!arguments.has("--branch")) {
    const std::string name =
        request.name.empty() ? fmt::format("{:08x}", random_bits() >> 32) : request.name;
    flags.push_back({"--branch", "corral/" + name});
  }
  request.clone = std::make_shared<CloneRequest>(
      CloneRequest{request.locations, arguments.value("--policy"), std::move(flags)});
  request.policy = policy_in_clone(*request.clone, enter_clone(request), request.command);
}

int run_in_clone(Request request, const std::function<int(const Request&)>& run) {
  workspace::Clone& clone = enter_clone(request);
  const policy::RepositoryGrant grant =
      request.policy.repository.value_or(policy::RepositoryGrant{});
  Request inside = request;
  inside.clone.reset();
  const auto broker = network::BrokerProcess::hold(request.locations);
  if (clone.may_hold_work()) {
    if (!request.quiet) report("going on in the clone that an earlier run left: " + clone.path());
  } else {
    make_clone(request, grant, clone);
  }
  inside.policy = policy_in_clone(*request.clone, clone, request.command);
  inside.policy.trace = request.policy.trace;             // corral learn sets it
  for (const std::string& file : request.policy.files) {  // --json-file adds one, to guard it
    if (std::ranges::count(inside.policy.files, file) == 0) inside.policy.files.push_back(file);
  }
  apply_accepted_presets(inside);
  if (inside.may_offer && inside.console == nullptr) offer_presets(inside);
  int status = 0;
  try {
    status = run(inside);
  } catch (const Error&) {
    leave_clone(inside, grant, clone);
    throw;
  }
  leave_clone(inside, grant, clone);
  return status;
}

}  // namespace corral::cli
