#include "run/grants/live_grants.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/secret_text.h"
#include "base/text.h"
#include "host/writable_history.h"
#include "network/secrets/secret_files.h"
#include "plan/git_help.h"
#include "plan/visibility.h"
#include "policy/floor.h"
#include "run/grants/checks.h"
#include "run/prepare/make_plan.h"
#include "workspace/scan/covers.h"
#include "workspace/scan/write_times.h"

namespace corral::run {
namespace {

// Above that of any layer.
constexpr int kRankOfLiveRules = 1'000'000;

policy::Origin live_origin(std::size_t earlier = 0) {
  return {policy::Origin::Layer::Flag, "corral allow", 0,
          kRankOfLiveRules + static_cast<int>(earlier)};
}

bool overlaps(std::string_view one, std::string_view other) {
  return is_within(one, other) || is_within(other, one);
}

}  // namespace

LiveGrants::LiveGrants(const Parts& parts)
    : run_(parts), policy_(parts.policy), root_(plan::LiveRoot::of(parts.launched)) {}

GrantReply LiveGrants::answer(const ControlRequest& request) {
  const bool is_port = request.kind == ControlRequest::Kind::Publish;
  const bool writable = request.kind == ControlRequest::Kind::ReadWrite;
  const std::string word = is_port ? "publish" : (writable ? "rw" : "ro");
  record::Event event{.kind = record::Event::Kind::Rule, .rule = word + " " + request.rule};
  try {
    if (run_.plan.platform == host::Platform::Macos)
      throw Error("Seatbelt's profile cannot change once the command has started");
    const policy::Access access = writable ? policy::Access::ReadWrite : policy::Access::ReadOnly;
    GrantReply reply = is_port
                           ? publish(request.rule)
                           : add_path({access, normalise(request.rule), "", live_origin(paths_)});
    if (is_port) event.rule = "publish " + reply.port.text();
    run_.log.add(event);
    return reply;
  } catch (const Error& error) {
    event.allowed = false;
    event.reason = error.what();
    run_.log.add(event);
    std::vector<Fix> fixes = error.fixes();
    const bool is_floors = std::string_view(error.what()).starts_with(policy::kFloorPath);
    if (!is_floors && (!is_port || fixes.empty())) {
      fixes.push_back(
          {"for the next run", fmt::format("corral --{} {} ...", word, shell_quote(request.rule))});
    }
    throw Error(fmt::format("cannot allow --{} {}: {}", word, request.rule, error.what()), fixes);
  }
}

GrantReply LiveGrants::publish(const std::string& text) {
  if (policy_.isolation.value == policy::Isolation::Strict) {
    const policy::Origin& origin = policy_.isolation.origin;
    throw policy::error_at(origin, "\"isolation: strict\" allows no network",
                           {{"in " + origin.source, "isolation: standard"}});
  }
  const policy::PortMapping port = run_.network.publish(
      {policy::parse_port_mapping(text, live_origin()), live_origin()}, run_.sandbox);
  run_.hints.note_published(port.inside);
  return {.port = port};
}

// Throws if the sandbox has something there that a grant may not go over.
bool LiveGrants::is_shown_already(const std::string& path, bool writable) const {
  plan::Plan now{.explanation = run_.plan.explanation};
  now.launch.mounts = root_.mounts;
  const plan::Visibility seen = plan::visibility_without_links(now, path);
  const std::string rule =
      seen.row != nullptr ? plan::cite_row(*seen.row, run_.plan.locations) : "a rule";
  using Kind = plan::Visibility::Kind;
  if (seen.kind == Kind::Denied || seen.kind == Kind::Masked) throw Error("it is under " + rule);
  if (overlaps(path, parent_of(plan::kGuardFolder)) ||
      (seen.kind == Kind::Private && seen.mount->path == path)) {
    throw Error("the sandbox has its own there", {{"a folder within it may do", path + "/FOLDER"}});
  }
  // Under --sudo the host's own is not what shows.
  if (!seen.shows_the_hosts() || (seen.mount->kind == plan::Mount::Kind::Installable &&
                                  (writable || !plan::lies_on_host(path)))) {
    return false;
  }
  if (!writable || seen.kind == Kind::Writable) return true;
  if (seen.mount->is_cover() || is_within(path, run_.plan.locations.project))
    throw Error("it is read-only under " + rule);
  return false;
}

plan::Plan LiveGrants::plan_wider(const policy::Policy& policy, const std::string& path,
                                  bool writable) const {
  const plan::Plan& plan = run_.plan;
  plan::Plan wider = make_plan(policy, plan.locations, plan.launch.command.words, plan.platform,
                               plan.run.invocation);
  erase_secret_texts();  // the survey has read the user's settings again
  if (wider.launch.identity.mode != plan.launch.identity.mode)
    throw Error("its file system has no id-mapping, which this run of root's needs");
  const plan::Mount* mount = plan::mount_at(wider.launch.mounts, path);
  if (mount == nullptr || mount->path != path || mount->kind != plan::Mount::Kind::Host ||
      mount->writable != writable || plan::staged_around(wider.launch, path) != nullptr) {
    const plan::Row* row = plan::visibility_without_links(wider, path).row;
    throw Error(row != nullptr ? "it is under " + plan::cite_row(*row, plan.locations)
                               : "another rule decides there");
  }
  network::refuse_visible_secret_files(wider.network, wider.launch);
  return wider;
}

GrantReply LiveGrants::add_path(const policy::FileRule& rule) {
  if (run_.plan.launch.gvisor) throw Error("gVisor's mounts are fixed at its start");
  const bool writable = rule.access == policy::Access::ReadWrite;
  const ResolvedPath where = resolve(rule.path);
  if (where.kind == FileKind::Missing || where.blocked) {
    throw Error("it does not exist, or you cannot reach it",
                {{"create it", "mkdir -p " + shell_quote(rule.path)}});
  }
  refuse_denied_grant(policy_, rule, where);
  if (is_shown_already(where.path, writable))
    return {.notes = {"it had that already, as " + where.path + "; nothing has changed"}};
  if (paths_ == kMaxPaths) throw Error(fmt::format("a run can gain at most {} paths", kMaxPaths));
  refuse_unforeseen_grant(run_.plan, where.path, writable);
  const std::uint64_t began = workspace::WriteTimes::now();
  policy::Policy wider = policy_;
  wider.fs.rules.push_back(rule);
  GrantReply reply = show(plan_wider(wider, where.path, writable), where, began);
  policy_ = std::move(wider);
  ++paths_;
  return reply;
}

GrantReply LiveGrants::show(plan::Plan wider, const ResolvedPath& where, std::uint64_t began) {
  const host::Locations& locations = run_.plan.locations;
  const plan::Mount* project = plan::mount_at(root_.mounts, locations.project);
  // A project that has a mount of its own keeps it, with the covers that it has.
  const bool needs_scan = overlaps(where.path, locations.project) &&
                          (project == nullptr || project->path != locations.project ||
                           project->kind != plan::Mount::Kind::Host);
  workspace::SecretCovers covers = needs_scan ? workspace::cover_secrets(std::move(wider))
                                              : workspace::SecretCovers{std::move(wider)};
  plan::Plan& plan = covers.plan;
  if (run_.guarding.has_copies())
    plan.launch = plan::with_guard_mounts(std::move(plan.launch), plan.workspace.guard, "", "");
  plan::GrantSpec grant = plan::plan_grant(root_, plan.launch, where.path, where.links);
  const plan::GuardSpec guard =
      plan::guard_grant(grant, plan.workspace.guard, run_.guarding.has_copies());
  if (plan.launch.locks.nested && (grant.tree.mounts.size() > 1 || !grant.frozen.empty()))
    throw Error("under --nested the command could reach what is to be covered in it");
  grant.tree.covers_new_files =
      plan.launch.covers_new_files && (needs_scan || !plan.workspace.scan.deny_globs.empty());

  for (const std::string& folder : plan.run.own_folders) make_folders(folder);
  host::extend_writable_history(locations.state, plan::writable_grants(grant.tree));
  sandbox::Sandbox::Granted granted;
  GrantReply reply;
  for (const std::string& path :
       run_.guarding.add_roots(guard, [&] { granted = run_.sandbox.grant(grant); })) {
    reply.notes.push_back(path + " is read-only, as it is too large or too odd for a private copy");
  }
  root_ = plan::with_grant(std::move(root_), grant);

  if (!granted.note.empty()) reply.notes.push_back(granted.note);
  if (!guard.roots.empty() && !guard.has_copies)
    reply.notes.emplace_back("guarded files at its top, such as git's config, are read-only");
  if (!guard.roots.empty() && !plan.launch.staged.empty())
    reply.notes.emplace_back("it is not part of the review: changes there are made at once");
  if (!covers.files.empty())
    reply.notes.push_back("secrets are masked or hidden in " +
                          count_of(covers.files.size(), "file"));
  if (granted.late_covers) {
    plan.launch = std::move(grant.tree);
    run_.scan.cover_grant(std::move(plan), std::move(covers.files), std::move(granted.late_covers),
                          began);
  }
  return reply;
}

}  // namespace corral::run
