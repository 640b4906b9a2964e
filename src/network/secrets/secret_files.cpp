#include "network/secrets/secret_files.h"

#include <fmt/format.h>

#include "network/dialer/host_paths.h"

namespace corral::network {
namespace {

void refuse_if_visible(const plan::LaunchSpec& launch, const std::string& file,
                       const std::string& owner, const policy::Origin& origin) {
  const std::string path = real_path_of(file);
  const plan::Mount* mount = path.empty() ? nullptr : plan::mount_at(launch.mounts, path);
  if (mount == nullptr || mount->path != path ||
      (mount->kind != plan::Mount::Kind::Host && mount->kind != plan::Mount::Kind::Freeze)) {
    return;
  }
  throw policy::error_at(
      origin, fmt::format("{} is in {}, which a rule shows to the sandbox", owner, file),
      {{"fix", "remove the rule that names this file; a folder around it may be granted"}});
}

}  // namespace

void refuse_visible_secret_files(const plan::NetworkSpec& spec, const plan::LaunchSpec& launch) {
  for (const policy::Secret& secret : spec.secrets) {
    if (secret.source != policy::Secret::Source::File) continue;
    refuse_if_visible(launch, secret.words.at(0), "secret " + secret.name, secret.origin);
  }
  const std::optional<policy::RepositoryGrant>& grant = spec.repository;
  if (grant && grant->token && !grant->token->key_file.empty()) {
    refuse_if_visible(launch, grant->token->key_file, "the App's key", grant->token->origin);
  }
}

}  // namespace corral::network
