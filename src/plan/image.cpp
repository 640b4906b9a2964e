#include "plan/image.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "host/image_facts.h"
#include "host/toolchains.h"
#include "plan/environment.h"
#include "plan/plan.h"
#include "plan/system_files.h"
#include "policy/agent_profile.h"

namespace corral::plan {
namespace {

constexpr const char* kImageSetUp = "/run/corral/set-up";

void put_image_text(Plan& plan, std::string path, std::string text) {
  plan.launch = with_provisions(std::move(plan.launch), {.files = {{path, std::move(text)}}});
}

// A mount of the policy's own at the same path wins, and a link would lead one under it astray.
void mount_image_top(const policy::Policy& policy, const host::ImageFacts& image,
                     LaunchSpec& spec) {
  std::vector<host::ImageFacts::Entry> top = image.top;
  for (const char* needed : {"/usr", "/etc", "/var"}) {
    if (policy.sudo.value && std::ranges::count(top, needed, &host::ImageFacts::Entry::path) == 0)
      top.push_back({needed});
  }
  for (const auto& [path, kind, target] : top) {
    const auto is_under = [&, &folder = path](const Mount& it) {
      return is_within(it.path, folder);
    };
    if (mount_at(spec.mounts, path) != nullptr ||
        (kind != FileKind::Folder && std::ranges::any_of(spec.mounts, is_under))) {
      continue;
    }
    put_mount(spec, kind == FileKind::Link
                        ? Mount{Mount::Kind::Link, path, kind, false, target}
                        : Mount{Mount::Kind::Image, path, kind, policy.sudo.value});
  }
}

bool is_chosen_by_policy(const policy::Policy& policy, const std::string& name) {
  return policy.env.set.contains(name) || (name == "SHELL" && policy.shell) ||
         std::ranges::any_of(policy.env.pass, [&](const policy::Setting<std::string>& passed) {
           return passed.value == name && name != "PATH" &&
                  passed.origin.layer != policy::Origin::Layer::Default;
         });
}

}  // namespace

bool gives_way_to_image(const host::KnownPath& known, const host::HostFacts& host) {
  using Role = host::KnownPath::Role;
  const std::string& path = known.where.path;
  if (is_within(path, "/sys") || is_within(path, "/proc")) return false;
  return known.role <= Role::SystemCopy ||
         ((known.role == Role::Toolchain || known.role == Role::RootOnly) &&
          host::is_system_path(host, path));
}

void plan_image_mounts(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (!policy.image || !host.image) return;
  const host::ImageFacts& image = *host.image;
  const policy::Origin& origin = policy.image->origin;
  plan.launch.image = image.root;
  plan.explanation.rows.push_back(
      {"fs", "image", policy.image->value, origin,
       policy.stored_image ? policy.stored_image->digest : "it is fetched at the first launch"});
  if (!policy.stored_image) return;
  if (policy.sudo.value && !image.loads_sudo) {
    throw policy::error_at(policy.sudo.origin,
                           "this build's sudo needs a newer glibc than the image's",
                           {{"fix", "use a newer image, or corral's packages, which need 2.28"}});
  }
  for (const auto& [path, kind, source] : image.from_host) {
    const Mount* around = mount_at(plan.launch.mounts, source);
    if (around != nullptr && around->kind == Mount::Kind::Hide) continue;
    put_mount(plan.launch,
              {Mount::Kind::Host, path, kind, false, source, !host::is_system_path(host, source)});
    plan.explanation.rows.push_back({"fs", "ro", source, origin, "read-only mount at " + path});
  }
  mount_image_top(policy, image, plan.launch);
  for (const std::string_view name : {"resolv.conf", "hosts", "nsswitch.conf", "passwd", "group"}) {
    const std::string path = join_path("/etc", name);
    if (policy.sudo.value && is_settled_by_copy({host::KnownPath::Role::SystemText, {path}}))
      continue;
    if (auto text = system_text(path, host, plan.launch.identity))
      put_image_text(plan, path, std::move(*text));
  }
}

void plan_image_environment(const policy::Policy& policy, const host::HostFacts& host, Plan& plan) {
  if (!policy.image || !policy.stored_image || !host.image) return;
  host::Environment& environment = plan.launch.command.environment;
  host::Environment variables = policy.stored_image->environment;
  variables.erase("HOME");
  variables.erase("USER");
  variables.emplace("SHELL", host.shell.path);
  // An image seldom has the user's locale.
  if (environment.contains("LANG")) variables.emplace("LANG", "C.UTF-8");
  std::erase_if(environment, [&](const auto& variable) {
    return variable.first.starts_with("LC_") && !is_chosen_by_policy(policy, variable.first);
  });
  for (const auto& [name, value] : variables) {
    if (is_chosen_by_policy(policy, name)) continue;
    environment[name] = value;
    plan.explanation.rows.push_back({"env", "set", name, policy.image->origin, "from the image"});
  }
  plan.launch.command.search_path = environment.at("PATH");
  if (!policy.agent || host.image->agent.empty()) return;
  std::string script = "#!/bin/sh\nexec";
  for (const std::string& word : host.image->agent) script += " " + shell_quote(word);
  const std::string folder = join_path(host::kHostFolderInImage, ".bin");
  put_image_text(plan, join_path(folder, name_of(policy.agent->profile->program)),
                 script + " \"$@\"\n");
  prepend_to_path(folder, policy.image->origin, "holds the host's agent", plan);
}

void plan_image_set_up(const policy::Policy& policy, Plan& plan) {
  if (!policy.stored_image || policy.stored_image->set_up.empty()) return;
  put_image_text(plan, kImageSetUp, policy.stored_image->set_up);
  plan.launch.command.words.insert(plan.launch.command.words.begin(), kImageSetUp);
}

}  // namespace corral::plan
