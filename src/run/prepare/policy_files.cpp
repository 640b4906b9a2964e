#include "run/prepare/policy_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "agent/agent_home.h"
#include "agent/endpoints/endpoints.h"
#include "agent/own_sandbox.h"
#include "base/files.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "host/environment.h"
#include "host/floor_file.h"
#include "host/git_origin.h"
#include "host/limit_facts.h"
#include "host/trust.h"
#include "host/writable_history.h"
#include "plan/limits.h"
#include "policy/compose.h"
#include "policy/confined_document.h"
#include "policy/slips.h"
#include "policy/srt/settings.h"
#include "policy/widening.h"
#include "run/prepare/apply_floor.h"
#include "run/prepare/find_named.h"
#include "run/prepare/foreign_policy.h"
#include "run/prepare/stray_policies.h"

namespace corral::run {
namespace {

using Layers = std::vector<policy::Layer>;

// A file that cannot be looked at is not thereby absent: reading it gives the error.
bool may_exist(const std::string& path) {
  return has_entry(path) ? !is_another_tools_file(path) : errno != ENOENT && errno != ENOTDIR;
}

// Each name in turn is looked for as it is, and then as it may look.
std::string find_in_other_spelling(const std::string& path) {
  std::string found = "/";
  for (const std::string_view name : split(path, '/')) {
    std::string next = join_path(found, name);
    if (!may_exist(next)) {
      const std::vector<FolderEntry> entries = entries_of(AT_FDCWD, found);
      const auto twin = std::ranges::find_if(entries, [&](const FolderEntry& entry) {
        return policy::looks_the_same(entry.name, name);
      });
      if (twin == entries.end()) return "";
      next = join_path(found, twin->name);
    }
    found = std::move(next);
  }
  return found;
}

std::optional<std::string> read_without_links(const std::string& path) {
  return read_no_links(AT_FDCWD, path, policy::kMaxPolicyBytes);
}

Error unreadable_policy(const std::string& where, const std::string& name, int code) {
  const auto error = [&](std::string_view problem, std::string_view fix) {
    return Error(fmt::format("{}{}: {}", where, name, problem), {{"fix", std::string(fix)}});
  };
  switch (code) {
    case ENOENT:
      return error("no such policy file", "check the path, or create the file");
    case EFBIG:
      return error("larger than 1 MiB, the limit for a policy", "replace long lists with globs");
    case ELOOP:
      return error("the path has a link that corral does not follow",
                   "put the file itself there, or name it with --policy");
    case EISDIR:
    case EINVAL:
    case ENXIO:
      return error("not a regular file", "remove it, or put a YAML file there");
    case EACCES:
    case EPERM:
      return error(std::generic_category().message(code), "make the policy file readable");
    default:
      return Error(fmt::format("{}{}: {}", where, name, std::generic_category().message(code)),
                   SystemError("", code).fixes());
  }
}

// The limits that hold where no layer sets one. `disk` also sizes the temporary space.
policy::Layer default_limits() {
  const plan::Limits limits = plan::plan_limits({}, host::find_limit_facts(), false);
  policy::Layer layer;
  layer.resources = limits.resources;
  layer.resources.disk = {limits.temporary_bytes};
  return layer;
}

// The layers so far, and the files that they came from.
class PolicyStack {
 public:
  explicit PolicyStack(const host::Locations& locations)
      : locations_(locations),
        folders_{locations.home, locations.project, locations.current, locations.config},
        floor_(with_error_code(ErrorCode::Policy, [&] { return host::find_floor(locations); })) {
    const std::string config = join_path(locations.config, "config.yaml");
    if (may_exist(config)) add_own_file(config, policy::Origin::Layer::User);
  }

  void add_named_file(const std::string& name) {
    const policy::Origin flag{policy::Origin::Layer::Flag, "--policy"};
    const std::string path = policy::expand_path(name, flag, folders_);
    const policy::YamlNode document = policy::kParseDocument(
        read(path, "", true), policy::file_origin(policy::Origin::Layer::Project, path, folders_));
    if (!policy::is_srt_settings(document))
      return add_own_file(path, policy::Origin::Layer::Project);
    policy::Layer layer = policy::read_srt_settings(
        document, folders_, [&](const policy::Names& names, std::size_t depth) {
          return find_named(locations_.current, names, depth);
        });
    // The file only implies a level, which must not lift the user's stricter one.
    if (policy::merge_layers(layers_).isolation.value == policy::Isolation::Strict)
      layer.isolation = {};
    layers_.push_back(std::move(layer));
  }

  void add_project_policy() {
    if (const std::optional<std::string> path = find_project_file()) add_project_file(*path);
    refuse_stray_project_policy(locations_, files_);
  }

  // No base is opened before the file that names it is known to be trusted.
  void add_project_file(const std::string& path) {
    const policy::PolicyText text{path, read(path, "", false)};
    policy::Layer top = parse(text, policy::Origin::Layer::Project);
    const std::vector<policy::Setting<std::string>> widenings = widenings_of(top);
    if (widenings.empty()) {
      if (unmasks(top)) unmasking_ = {text, top.scan->origin};
      layers_.push_back(std::move(top));
      return;
    }
    host::TrustRecord record(locations_);
    const bool changed = record.exists();
    if (!record.next_is(text)) throw untrusted(widenings, changed);
    add(policy::with_bases(
        std::move(top), path, folders_, [&](const std::string& base, const policy::Origin& at) {
          policy::PolicyText next{base, read_base_of_project(base, at)};
          if (record.next_is(next)) return std::move(next.content);
          throw coded(
              ErrorCode::Untrusted,
              policy::error_at(
                  at, policy::short_name(base, folders_) + " has changed since it was trusted",
                  {{"read it, then run", "corral trust"}}));
        }));
  }

  ProjectPolicy inspect_project_file() {
    const std::optional<std::string> path = find_project_file();
    if (!path) {
      refuse_stray_project_policy(locations_, files_);
      throw Error("there is no corral.yaml or egg.yaml in " +
                      abbreviate(locations_.project, locations_.home),
                  {{"fix", "run this in the project whose policy you trust"}});
    }
    ProjectPolicy project{{{*path, read(*path, "", false)}}};
    const auto read_next = [&](const std::string& base, const policy::Origin& at) {
      return project.files.emplace_back(policy::PolicyText{base, read_base_of_project(base, at)})
          .content;
    };
    policy::Layer top = parse(project.files.front(), policy::Origin::Layer::Project);
    for (const policy::Layer& layer :
         policy::with_bases(std::move(top), *path, folders_, read_next)) {
      std::ranges::move(widenings_of(layer), std::back_inserter(project.widenings));
      if (unmasks(layer)) project.widenings.push_back({kUnmasks, layer.scan->origin});
    }
    return project;
  }

  policy::Policy finish(const std::vector<policy::Flag>& flags,
                        const std::vector<std::string>& command) {
    layers_.push_back(policy::read_flags(flags, folders_));
    if (floor_) layers_.emplace_back().network.deny = floor_->denied_hosts;
    const std::string program = command.empty() ? "" : command.front();
    policy::Policy policy = policy::compose_policy(layers_, program, agent_lookup(command));
    refuse_stray_user_policy(locations_, files_);
    refuse_slips(policy.fs.rules);
    if (floor_) refuse_slips(floor_->denials);
    if (policy.agent && unmasking_) require_trust_to_unmask();
    policy.files = std::move(files_);
    host::settle_repository(policy, locations_);
    if (policy.agent)
      agent::keep_agents_restrictions(policy, locations_, host::host_environment(), command);
    policy.floor = floor_;
    apply_floor(policy);
    return policy;
  }

 private:
  static constexpr const char* kUnmasks = "lets an agent read the project's secrets";

  // Only an agent's default is loosened by this, so other commands need no trust for it.
  [[nodiscard]] bool unmasks(const policy::Layer& layer) const {
    return layer.scan && layer.scan->value < policy::ScanMode::Mask &&
           !policy::merge_layers(layers_).scan;
  }

  void require_trust_to_unmask() const {
    host::TrustRecord record(locations_);
    const bool changed = record.exists();
    if (!record.next_is(unmasking_->value)) {
      throw untrusted({{kUnmasks, unmasking_->origin}}, changed);
    }
  }

  void refuse_slips(const std::vector<policy::FileRule>& rules) const {
    const policy::PathLookup lookup{
        may_exist, [](const std::string& path) { return resolve(path).kind == FileKind::File; },
        find_in_other_spelling};
    for (const policy::FileRule& rule : rules) policy::refuse_slip(rule, folders_, lookup);
  }

  policy::AgentLookup agent_lookup(const std::vector<std::string>& command) {
    return {[this](std::string_view agent) -> std::optional<policy::Setting<std::string>> {
              const std::string path = agent::own_profile_path(locations_, agent);
              if (access(path.c_str(), F_OK) < 0) return std::nullopt;
              return {{read(path, "", true),
                       policy::file_origin(policy::Origin::Layer::User, path, folders_)}};
            },
            [this](const policy::AgentProfile& profile, const policy::AgentKey& key) {
              const host::Environment host = host::host_environment();
              const agent::AgentHome home(profile, locations_, host,
                                          host::read_writable_history(locations_.state));
              return agent::find_agent_key(key, home, host);
            },
            [this, &command](policy::AgentProfile& profile, const policy::EnvPolicy& env,
                             const auto& settings) {
              agent::find_endpoints(profile,
                                    {profile, locations_, host::host_environment(),
                                     host::read_writable_history(locations_.state), command},
                                    env, settings);
            }};
  }

  std::string read(const std::string& path, const std::string& where, bool follow_links) {
    std::optional<std::string> text =
        follow_links ? read_file(path, policy::kMaxPolicyBytes) : read_without_links(path);
    const int code = errno;
    if (!text) throw unreadable_policy(where, policy::short_name(path, folders_), code);
    if (std::ranges::count(files_, path) == 0) files_.push_back(path);
    return std::move(*text);
  }

  // A link in the project could lead to a secret, which an error message might then quote.
  std::string read_base_of_project(const std::string& path, const policy::Origin& at) {
    return read(path, at.text() + ": ", !is_within(path, locations_.project));
  }

  [[nodiscard]] policy::Layer parse(const policy::PolicyText& text,
                                    policy::Origin::Layer layer) const {
    return policy::read_layer(text.content, policy::file_origin(layer, text.path, folders_),
                              folders_);
  }

  void add(Layers layers) { std::ranges::move(layers, std::back_inserter(layers_)); }

  void add_own_file(const std::string& path, policy::Origin::Layer layer) {
    add(policy::with_bases(parse({path, read(path, "", true)}, layer), path, folders_,
                           [&](const std::string& base, const policy::Origin& at) {
                             return read(base, at.text() + ": ", true);
                           }));
  }

  // A second file is refused, not passed over: its rules would be lost, or it was planted to hide
  // those of the first.
  [[nodiscard]] std::optional<std::string> find_project_file() const {
    std::optional<std::string> found;
    for (const char* name : {"corral.yaml", "egg.yaml"}) {
      const std::string path = join_path(locations_.project, name);
      if (!may_exist(path)) continue;
      if (!has_entry(path)) throw unreadable_policy("", name, errno);
      if (found) {
        throw Error("the project has both corral.yaml and egg.yaml",
                    {{"fix", "remove one"}, {"or choose for this run", "--policy corral.yaml"}});
      }
      found = path;
    }
    refuse_shadowed(found);
    return found;
  }

  // A sandbox can make a subfolder a project of its own with `git init`, and so shed the policy.
  void refuse_shadowed(const std::optional<std::string>& inner) const {
    for (std::string_view folder = parent_of(locations_.project);
         !is_within(locations_.home, folder); folder = parent_of(folder)) {
      for (const char* name : {"corral.yaml", "egg.yaml"}) {
        const std::string outer = join_path(folder, name);
        if (!may_exist(outer) ||
            !host::was_writable(host::read_writable_history(locations_.state), folder)) {
          continue;
        }
        if (inner && read_without_links(*inner) == read_without_links(outer)) return;
        throw Error(fmt::format("{} is a project of its own, where {} would not apply",
                                abbreviate(locations_.project, locations_.home),
                                abbreviate(outer, locations_.home)),
                    {{"start from", "cd " + shell_quote(folder)},
                     {"or name the policy", "--policy " + shell_quote(inner.value_or(outer))}});
      }
    }
  }

  [[nodiscard]] std::vector<policy::Setting<std::string>> widenings_of(
      const policy::Layer& layer) const {
    Layers below;
    const policy::Resources& asked = layer.resources;
    if (asked.memory || asked.max_pids || asked.disk) below.push_back(default_limits());
    below.insert(below.end(), layers_.begin(), layers_.end());
    return policy::find_widenings(layer, policy::merge_layers(below), folders_);
  }

  static Error untrusted(const std::vector<policy::Setting<std::string>>& widenings, bool changed) {
    const policy::Setting<std::string>& first = widenings.front();
    const std::string more =
        widenings.size() > 1 ? fmt::format(" (and {} more)", widenings.size() - 1) : "";
    return coded(ErrorCode::Untrusted,
                 policy::error_at(
                     first.origin,
                     fmt::format("this file {}, and it {}{}",
                                 changed ? "has changed since it was trusted" : "is not trusted",
                                 first.value, more),
                     {{"read it, then run", "corral trust"}}));
  }

  const host::Locations& locations_;
  policy::Folders folders_;
  std::shared_ptr<const policy::Floor> floor_;
  Layers layers_;
  std::vector<std::string> files_;
  std::optional<policy::Setting<policy::PolicyText>>
      unmasking_;  // a project's file that needs no trust otherwise
};

}  // namespace

policy::Policy load_policy(const host::Locations& locations,
                           const std::optional<std::string>& named_file,
                           const std::vector<policy::Flag>& flags,
                           const std::vector<std::string>& command) {
  PolicyStack stack(locations);
  if (named_file) {
    stack.add_named_file(*named_file);
  } else {
    stack.add_project_policy();
  }
  return stack.finish(flags, command);
}

policy::Policy load_user_policy(const host::Locations& locations) {
  return PolicyStack(locations).finish({}, {});
}

bool has_project_policy(const host::Locations& locations) {
  return may_exist(join_path(locations.project, "corral.yaml")) ||
         may_exist(join_path(locations.project, "egg.yaml"));
}

ProjectPolicy inspect_project_policy(const host::Locations& locations) {
  return PolicyStack(locations).inspect_project_file();
}

}  // namespace corral::run
