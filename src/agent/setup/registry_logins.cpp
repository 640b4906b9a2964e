#include "agent/setup/registry_logins.h"

#include "agent/setup/settings_editor.h"
#include "base/json.h"
#include "base/path.h"
#include "protocol/encoding.h"

namespace corral::agent {
namespace {

constexpr PackageTool kDockerTool{
    "Docker", "containers",
    "Dockerfile Containerfile compose.yaml compose.yml docker-compose.yaml docker-compose.yml", ""};

// Docker Hub takes a login at another host than the one that it is kept under.
std::string url_for_login(const std::string& registry) {
  if (registry == "docker.io" || registry.starts_with("https://index.docker.io/"))
    return "https://auth.docker.io";
  return registry.find("//") == std::string::npos ? "https://" + registry : registry;
}

}  // namespace

void carry_registry_logins(const policy::Policy& policy, UserFiles& files,
                           PackageSettings& result) {
  if (!policy.containers.value) return;
  PackageSettingsEditor editor(policy, kDockerTool, files, result);
  Json carried = Json::object();
  std::string source;
  for (const std::string& path :
       {join_path(files.variable("XDG_RUNTIME_DIR"), "containers/auth.json"),
        files.in_config("containers/auth.json"),
        files.path_or("DOCKER_CONFIG", ".docker") + "/config.json"}) {
    const std::optional<SetupFile> file = path.starts_with('/') ? files.read(path) : std::nullopt;
    if (!file || file->was_writable) continue;
    const std::optional<Json> settings = Json::parse(file->text);
    if (!settings)
      result.problems.push_back(files.shown(path) +
                                " is not JSON, so its logins do not come along");
    const Json logins = settings.value_or(Json())["auths"];
    for (const std::string& registry : logins.keys()) {
      const std::string login =
          protocol::from_base64(logins[registry]["auth"].text().value_or("")).value_or("");
      const std::size_t colon = login.find(':');
      if (colon == std::string::npos) {
        files.leave_behind("the login to " + registry + ", which a credential helper keeps",
                           "--secret");
      } else if (const auto token =
                     editor.stand_in(url_for_login(registry), login.substr(colon + 1))) {
        carried.set(
            registry,
            Json::object({{"auth", protocol::to_base64(login.substr(0, colon + 1) + *token)}}));
        source = path;
      }
    }
  }
  if (!source.empty())
    result.files[".docker/config.json"] = {Json::object({{"auths", carried}}).indented() + "\n",
                                           source};
}

}  // namespace corral::agent
