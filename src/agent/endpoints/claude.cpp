#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "agent/endpoints/agents.h"
#include "agent/endpoints/clouds.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr std::string_view kAnthropicHost = "api.anthropic.com";
constexpr std::string_view kClaudeSettings = ".claude/settings.json";
constexpr std::chrono::minutes kHelperLifetime(5);

std::vector<FieldPath> claude_endpoint_fields() {
  return {{"env", "ANTHROPIC_BASE_URL"},
          {"env", "CLAUDE_CODE_USE_BEDROCK"},
          {"env", "CLAUDE_CODE_USE_VERTEX"},
          {"env", "CLAUDE_CODE_USE_FOUNDRY"},
          {"env", "CLAUDE_CODE_USE_MANTLE"},
          {"env", "ANTHROPIC_BEDROCK_BASE_URL"},
          {"env", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"},
          {"env", "ANTHROPIC_VERTEX_BASE_URL"},
          {"env", "ANTHROPIC_FOUNDRY_BASE_URL"},
          {"env", "ANTHROPIC_FOUNDRY_RESOURCE"},
          {"apiKeyHelper"}};
}

class ClaudePairing {
 public:
  explicit ClaudePairing(Pairing& pairing) : pairing_(pairing), settings_(pairing.settings()) {}

  void run(const NamedSettings& named) {
    read_settings(named);
    if (settings_.is_on("CLAUDE_CODE_USE_BEDROCK") || settings_.is_on("CLAUDE_CODE_USE_MANTLE")) {
      use_bedrock();
    } else if (settings_.is_on("CLAUDE_CODE_USE_FOUNDRY")) {
      use_foundry();
    } else if (settings_.is_on("CLAUDE_CODE_USE_VERTEX")) {
      use_vertex();
    } else {
      use_anthropic();
    }
    bind_headers();
    note_other_clouds();
    // Also those that choose a cloud that corral does not know: it must not fall back in silence.
    pairing_.carry({"CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "ANTHROPIC_*BASE_URL",
                    "ANTHROPIC_SMALL_FAST_MODEL*", "ANTHROPIC_BETAS", "API_TIMEOUT_MS",
                    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "DISABLE_PROMPT_CACHING*"});
    overrule_doubtful_files();
  }

 private:
  // From the file that wins to the one that yields.
  void read_settings(const NamedSettings& named) {
    for (const char* folder : {"/etc/claude-code", "/Library/Application Support/ClaudeCode"}) {
      files_.push_back(settings_.named_file(join_path(folder, "managed-settings.json")));
    }
    if (const std::vector<std::string> given = settings_.flag_values({"--settings"});
        !given.empty()) {
      const std::optional<Json> inline_text = Json::parse(given.back());
      files_.push_back(inline_text ? SettingsSource{kInlineSettings,
                                                    {policy::Origin::Layer::Flag, kInlineSettings},
                                                    *inline_text}
                                   : settings_.named_file(given.back()));
    }
    const SettingsSource usual = settings_.home_file(kClaudeSettings);
    files_.push_back(named ? settings_.named_file(named->value) : usual);
    if (named && usual.at({"env", "ANTHROPIC_BASE_URL"})) {
      // Its keys belong to an endpoint that this run does not use.
      for (policy::AgentKey& key : pairing_.profile().keys)
        key.stored.erase(std::string(kClaudeSettings));
    }
    add_state_variables();
    for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
      settings_.add_variables(*file, {"env"}, UserSettings::Rank::OverEnvironment);
    }
  }

  // Claude Code would follow a project's settings. Those of its --settings flag come before them.
  void overrule_doubtful_files() {
    std::vector<SettingsSource> all = files_;
    for (const std::string& folder :
         std::set{settings_.locations().project, settings_.locations().current}) {
      for (const char* name : {".claude/settings.json", ".claude/settings.local.json"}) {
        all.push_back(settings_.named_file(join_path(folder, name)));
      }
    }
    std::erase_if(all, [](const SettingsSource& file) { return !file.is_doubtful; });
    for (const SettingsSource& file : all) {
      pairing_.note_unfollowed(file, claude_endpoint_fields(), "set it in ~/.claude/settings.json");
    }
    for (const SettingsSource& file : all) refuse_token_of_unfollowed_gateway(file);
    Json own;
    const auto overrule = [&](const FieldPath& field) {
      const std::string wanted = value_inside(field.back());
      for (const SettingsSource& file : all) {
        const Json value = field_at(file.document, field);
        if (!value.is_null() && value.text() != wanted) put_field(own, field, wanted);
      }
    };
    for (const FieldPath& field : claude_endpoint_fields()) overrule(field);
    if (own.is_null()) return;
    // Their credentials are for the endpoint that is not followed.
    for (const char* name :
         {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"}) {
      overrule({"env", name});
    }
    add_to_settings_flag(own);
  }

  // Outside it goes to the project's gateway, and here it would go to Anthropic.
  void refuse_token_of_unfollowed_gateway(const SettingsSource& file) const {
    const std::string url =
        field_at(file.document, {"env", "ANTHROPIC_BASE_URL"}).text().value_or("");
    const UserValue token = settings_.variable("ANTHROPIC_AUTH_TOKEN");
    if (url.empty() || !token || token.text.starts_with("sk-ant-") ||
        !service_.is_at(kAnthropicHost) || settings_.variable("ANTHROPIC_BASE_URL")) {
      return;
    }
    throw policy::error_at(
        file.origin,
        "a sandbox can write this ANTHROPIC_BASE_URL, so your ANTHROPIC_AUTH_TOKEN does "
        "not follow it",
        {{"say where the token goes", "export ANTHROPIC_BASE_URL=URL"}});
  }

  // Claude Code takes an empty value for none.
  [[nodiscard]] std::string value_inside(const std::string& name) const {
    if (name == "apiKeyHelper") {
      return pairing_.is_bound("API_KEY_HELPER")
                 ? "echo " + policy::placeholder_for("API_KEY_HELPER")
                 : "";
    }
    const policy::EndpointSetup& endpoints = pairing_.profile().endpoints;
    if (endpoints.variables.contains(name)) return endpoints.variables.at(name);
    const bool is_key =
        std::ranges::count(pairing_.profile().keys, name, &policy::AgentKey::name) > 0;
    const bool is_set = settings_.variable(name) && !endpoints.withheld.contains(name);
    return is_key && is_set ? policy::placeholder_for(name) : "";
  }

  void add_to_settings_flag(const Json& settings) {
    std::vector<std::string>& words = pairing_.profile().arguments;
    const auto flag = std::ranges::find(words, kInlineSettings);
    if (words.end() - flag < 2) {
      words.insert(words.end(), {kInlineSettings, settings.compact()});
    } else if (const std::optional<Json> usual = Json::parse(flag[1])) {
      flag[1] = overlaid(*usual, settings).compact();
    }
  }

  // ~/.claude.json can hold variables too. It is large and seldom does, so it is searched first.
  void add_state_variables() {
    const std::string text =
        settings_.read_text(settings_.home().locate(".claude.json")).value_or("");
    if (text.find("\"ANTHROPIC_BASE_URL") != std::string::npos ||
        text.find("\"CLAUDE_CODE_USE_") != std::string::npos) {
      settings_.add_variables(settings_.home_file(".claude.json"), {"env"},
                              UserSettings::Rank::OverEnvironment);
    }
  }

  void move_to(Service service) {
    service_ = std::move(service);
    pairing_.leave_makers_hosts({kAnthropicHost});
    pairing_.reach(service_);
  }

  [[nodiscard]] UserValue value_or(const std::string& variable, const char* usual) const {
    const UserValue value = settings_.variable(variable);
    return value ? value : UserValue{usual, pairing_.profile().origin};
  }

  void use_anthropic() {
    service_ = {pairing_.profile().api_hosts};
    const UserValue url = settings_.variable("ANTHROPIC_BASE_URL");
    // The rest of a gateway may make new keys, or manage the models of a local server.
    const Service gateway = url ? Service::at(url, {"", "/v1/**", "/api/hello"}) : Service{};
    const bool has_gateway = !gateway.is_at(kAnthropicHost);
    const std::vector<policy::NetworkRule> login_hosts = pairing_.profile().login_hosts;
    if (has_gateway) move_to(gateway);

    bool has_own = bind_helper();
    for (const char* name : {"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"}) {
      // Its settings come before the environment.
      if (has_gateway || !settings_.variable(name).file.empty()) {
        has_own = pairing_.bind_variable(name, service_) || has_own;
      }
    }
    if (!has_gateway || has_own) return;
    // With no credential of the gateway's, Claude Code sends it the one for Anthropic.
    for (const char* name :
         {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}) {
      pairing_.bind(name, service_);
    }
    pairing_.bind_login(service_);
    pairing_.profile().background_hosts.emplace_back(kAnthropicHost);  // for the account's details
    pairing_.profile().login_hosts = login_hosts;
  }

  bool bind_helper() {
    const UserValue helper = first_value(files_, {"apiKeyHelper"});
    if (!helper) return false;
    policy::Secret source = pairing_.command({"/bin/sh", "-c", helper.text}, helper.origin);
    const std::string lifetime = settings_.variable("CLAUDE_CODE_API_KEY_HELPER_TTL_MS").text;
    std::uint32_t milliseconds = 0;
    std::from_chars(lifetime.data(), lifetime.data() + lifetime.size(), milliseconds);
    source.lifetime = std::chrono::ceil<std::chrono::seconds>(
        milliseconds > 0 ? std::chrono::milliseconds(milliseconds) : kHelperLifetime);
    pairing_.bind("API_KEY_HELPER", std::move(source), service_);
    pairing_.edit(helper, "echo " + policy::placeholder_for("API_KEY_HELPER"));
    leave_out_scripts(helper.text);
    return true;
  }

  // Scripts in the agent's folder come along as a rule, and a helper's may hold the key itself.
  void leave_out_scripts(const std::string& command) {
    for (const std::string_view word : split(command, ' ')) {
      const std::size_t start = word.rfind("/.claude/");
      if (start == std::string_view::npos) continue;
      const std::string_view path = word.substr(start + 1);
      pairing_.profile().without.emplace_back(path.substr(0, path.find_first_of("\"';)")));
    }
  }

  // With this a gateway holds the cloud's credentials, and takes a token of its own.
  bool skips_cloud_login(const std::string& variable) {
    if (!settings_.is_on(variable)) return false;
    bind_helper();
    pairing_.bind_variable("ANTHROPIC_AUTH_TOKEN", service_);
    return true;
  }

  void use_bedrock() {
    const AwsChoices choices{.export_command = first_value(files_, {"awsCredentialExport"}),
                             .login_command = first_value(files_, {"awsAuthRefresh"})};
    const UserValue region = settle_aws_region(pairing_, choices);
    const bool uses_runtime = settings_.is_on("CLAUDE_CODE_USE_BEDROCK");
    Service service;
    if (uses_runtime) service = bedrock_services(region);
    if (settings_.is_on("CLAUDE_CODE_USE_MANTLE")) {
      const UserValue url = settings_.variable("ANTHROPIC_BEDROCK_MANTLE_BASE_URL");
      service.add(
          Service::at(url ? url : url_around("bedrock-mantle.", region, ".api.aws/anthropic")));
    }
    move_to(std::move(service));
    pairing_.carry({"ANTHROPIC_BEDROCK_*"});
    if (skips_cloud_login(uses_runtime ? "CLAUDE_CODE_SKIP_BEDROCK_AUTH"
                                       : "CLAUDE_CODE_SKIP_MANTLE_AUTH")) {
      pairing_.bind_variable("AWS_BEARER_TOKEN_BEDROCK", service_);
      return;
    }
    bind_aws(pairing_, choices, service_);
    leave_out_scripts(choices.export_command.text);
  }

  [[nodiscard]] Service bedrock_services(const UserValue& region) const {
    if (const UserValue url = settings_.variable("ANTHROPIC_BEDROCK_BASE_URL")) {
      return Service::at(url, {"/model/**"}, {"POST"})
          .add(Service::at(url, {"/inference-profiles/**"}, {"GET"}));
    }
    Service service = bedrock_runtime(settings_, region).add(bedrock_catalogue(settings_, region));
    if (const UserValue other = settings_.variable("ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION")) {
      service.add(bedrock_runtime(settings_, other));
    }
    return service;
  }

  void use_vertex() {
    const bool has_login = !settings_.is_on("CLAUDE_CODE_SKIP_VERTEX_AUTH");
    const SettingsSource login = has_login ? google_login_file(settings_) : SettingsSource{};
    UserValue project = settings_.first_variable(
        {"ANTHROPIC_VERTEX_PROJECT_ID", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT"});
    if (!project) project = login.at({"project_id"});
    if (project) pairing_.set("ANTHROPIC_VERTEX_PROJECT_ID", project.text);
    pairing_.carry({"CLOUD_ML_REGION", "VERTEX_REGION_*"});

    const UserValue url = settings_.variable("ANTHROPIC_VERTEX_BASE_URL");
    Service service = url ? Service::at(url, {"/projects/*/locations/*/publishers/**"}, {"POST"})
                          : vertex_models(value_or("CLOUD_ML_REGION", "us-east5"), {project.text});
    for (const auto& [name, region] : settings_.variables()) {
      if (!url && region && name.starts_with("VERTEX_REGION_")) {
        service.add(vertex_models(region, {project.text}));
      }
    }
    move_to(std::move(service));
    if (skips_cloud_login("CLAUDE_CODE_SKIP_VERTEX_AUTH")) return;
    bind_google(pairing_, service_, first_value(files_, {"gcpAuthRefresh"}));
    pairing_.withhold({"ANTHROPIC_AUTH_TOKEN"});
    pairing_.set("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1");
    headers_.push_back("Authorization: Bearer " + policy::placeholder_for(kGoogleSecret));
    UserValue quota = settings_.variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    if (!quota) quota = login.at({"quota_project_id"});
    if (quota) headers_.push_back("X-Goog-User-Project: " + quota.text);
  }

  void use_foundry() {
    UserValue url = settings_.variable("ANTHROPIC_FOUNDRY_BASE_URL");
    const policy::Origin origin = settings_.variable("CLAUDE_CODE_USE_FOUNDRY").origin;
    if (const UserValue resource = settings_.variable("ANTHROPIC_FOUNDRY_RESOURCE");
        resource && !url) {
      url = url_around("", resource, ".services.ai.azure.com/anthropic");
    }
    if (!url) {
      throw policy::error_at(
          origin, "Foundry is chosen, but no resource is named",
          {{"set one of", "ANTHROPIC_FOUNDRY_RESOURCE, ANTHROPIC_FOUNDRY_BASE_URL"}});
    }
    move_to(Service::at(url));
    pairing_.carry({"ANTHROPIC_FOUNDRY_RESOURCE"});
    const bool has_key = pairing_.bind_variable("ANTHROPIC_FOUNDRY_API_KEY", service_);
    const bool has_token = pairing_.bind_variable("ANTHROPIC_FOUNDRY_AUTH_TOKEN", service_);
    if (!skips_cloud_login("CLAUDE_CODE_SKIP_FOUNDRY_AUTH") && !has_key && !has_token) {
      pairing_.bind("ANTHROPIC_FOUNDRY_AUTH_TOKEN", azure_token(pairing_, origin), service_);
    }
  }

  // One "Name: value" on each line.
  void bind_headers() {
    const UserValue all = settings_.variable("ANTHROPIC_CUSTOM_HEADERS");
    for (const std::string_view line : split(all.text, '\n')) {
      const std::size_t colon = line.find(':');
      if (colon == std::string_view::npos) continue;
      const std::string_view name = trim(line.substr(0, colon));
      const UserValue value{std::string(trim(line.substr(colon + 1))), all.origin, all.file};
      headers_.push_back(fmt::format("{}: {}", name, pairing_.bind_header(name, value, service_)));
    }
    if (!headers_.empty()) pairing_.set("ANTHROPIC_CUSTOM_HEADERS", join(headers_, "\n"));
  }

  void note_other_clouds() {
    for (const char* name : {"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_GATEWAY",
                             "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"}) {
      if (!settings_.is_on(name)) continue;
      pairing_.profile().endpoints.unfollowed.push_back(
          {fmt::format("the credentials for {}", name), "--secret NAME@HOST"});
    }
  }

  Pairing& pairing_;
  UserSettings& settings_;
  std::vector<SettingsSource> files_;
  Service service_;
  std::vector<std::string> headers_;
};

}  // namespace

void pair_claude(Pairing& pairing, const NamedSettings& named) {
  ClaudePairing(pairing).run(named);
}

}  // namespace corral::agent
