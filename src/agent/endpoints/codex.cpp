#include <algorithm>

#include "agent/endpoints/agents.h"
#include "agent/endpoints/clouds.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

constexpr std::chrono::minutes kAuthCommandLifetime(5);

// `-c KEY=VALUE`, whose value is TOML or else plain text.
SettingsSource codex_override(const std::string& word) {
  SettingsSource file{"", {policy::Origin::Layer::Flag, "-c"}, settings_as_json("-c.toml", word)};
  const std::size_t sign = word.find('=');
  if (file.document.is_null() && sign != std::string::npos) {
    file.document = Json::object();
    put_field(file.document, field_path(trim(word.substr(0, sign))), word.substr(sign + 1));
  }
  return file;
}

class CodexPairing {
 public:
  explicit CodexPairing(Pairing& pairing) : pairing_(pairing), settings_(pairing.settings()) {}

  void run(const NamedSettings& named) {
    read_settings(named);
    id_ = chosen_provider();
    if (id_ == "openai") {
      use_openai();
    } else if (id_ == "amazon-bedrock") {
      use_bedrock();
    } else if (const UserValue url = provider_url()) {
      use_provider(Service::at(url));
    }
    // Another provider's credential is not to be stored as OpenAI's.
    if (id_ != "openai" && !pairing_.is_bound("CODEX_API_KEY")) pairing_.profile().with_key.clear();
    if (!pairing_.is_bound("OPENAI_API_KEY")) keep_gateways_key_from_openai();
  }

 private:
  // From the file that wins to the one that yields.
  void read_settings(const NamedSettings& named) {
    files_.push_back(settings_.named_file("/etc/codex/managed_config.toml"));
    const std::vector<std::string> overrides = settings_.flag_values({"-c", "--config"});
    std::transform(overrides.rbegin(), overrides.rend(), std::back_inserter(files_),
                   codex_override);
    const std::vector<std::string> profiles = settings_.flag_values({"-p", "--profile"});
    if (!profiles.empty()) {
      profile_ = profiles.back();
      files_.push_back(settings_.home_file(".codex/" + profile_ + ".config.toml"));
    }
    files_.push_back(named ? settings_.named_file(named->value)
                           : settings_.home_file(".codex/config.toml"));
    files_.push_back(settings_.named_file("/etc/codex/config.toml"));
    if (profile_.empty()) profile_ = first_value(files_, {"profile"}).text;
    settings_.add_variables(settings_.home_file(".codex/.env"), {},
                            UserSettings::Rank::OverEnvironment);
    std::vector<SettingsSource> all = files_;
    all.push_back(
        settings_.named_file(join_path(settings_.locations().project, ".codex/config.toml")));
    for (const SettingsSource& file : all) {
      pairing_.note_unfollowed(file, {{"model_provider"}, {"openai_base_url"}},
                               "set it in ~/.codex/config.toml");
    }
  }

  [[nodiscard]] UserValue option(const std::string& name) const {
    for (const SettingsSource& file : files_) {
      if (UserValue value = file.at({"profiles", profile_, name})) return value;
      if (UserValue value = file.at({name})) return value;
    }
    return {};
  }

  [[nodiscard]] FieldPath of_provider(FieldPath field) const {
    field.insert(field.begin(), {"model_providers", id_});
    return field;
  }

  [[nodiscard]] UserValue provider(FieldPath field) const {
    return first_value(files_, of_provider(std::move(field)));
  }

  [[nodiscard]] std::string chosen_provider() const {
    if (settings_.has_flag("--oss")) {
      const std::vector<std::string> local = settings_.flag_values({"--local-provider"});
      const UserValue usual = option("oss_provider");
      return !local.empty() ? local.back() : usual ? usual.text : "ollama";
    }
    const UserValue chosen = option("model_provider");
    return chosen ? chosen.text : "openai";
  }

  UserValue provider_url() {
    if (id_ != "ollama" && id_ != "lmstudio") {
      const UserValue url = provider({"base_url"});
      pairing_.edit(url, url.text);  // masking may take a long id in it for a credential
      return url;
    }
    pairing_.carry({"CODEX_OSS_*"});
    if (UserValue url = settings_.variable("CODEX_OSS_BASE_URL")) return url;
    const UserValue port = settings_.variable("CODEX_OSS_PORT");
    const std::string usual = id_ == "ollama" ? "11434" : "1234";
    return {"http://localhost:" + (port ? port.text : usual) + "/v1", pairing_.profile().origin};
  }

  void move_to(const Service& service) {
    pairing_.leave_makers_hosts({"api.openai.com", "chatgpt.com"});
    pairing_.reach(service);
  }

  void bind_openai_credentials(const Service& service) {
    for (const char* name : {"CODEX_API_KEY", "OPENAI_API_KEY"}) pairing_.bind(name, service);
    pairing_.bind_login(service);
    const UserValue stored = settings_.home_file(".codex/auth.json").at({"OPENAI_API_KEY"});
    pairing_.bind_value("OPENAI_API_KEY", stored, service);
  }

  void use_openai() {
    const UserValue api = option("openai_base_url");
    if (const UserValue backend = option("chatgpt_base_url")) {
      pairing_.reach(Service::at(backend));
      pairing_.bind_login({pairing_.profile().api_hosts, Service::at(backend).plain_http});
    }
    if (!api || Service::at(api).is_at("api.openai.com")) return;
    pairing_.edit(api, api.text);
    move_to(Service::at(api));
    bind_openai_credentials(Service::at(api));
  }

  // Codex reads neither variable, but corral hands it that key if it has no credential of its own.
  void keep_gateways_key_from_openai() {
    const UserValue url = settings_.first_variable({"OPENAI_BASE_URL", "OPENAI_API_BASE"});
    policy::AgentProfile& profile = pairing_.profile();
    if (!url || !settings_.variable("OPENAI_API_KEY") ||
        profile.endpoints.withheld.contains("OPENAI_API_KEY")) {
      return;
    }
    const Service gateway = Service::at(url);
    if (gateway.is_at("api.openai.com")) return;
    const SettingsSource auth = settings_.home_file(".codex/auth.json");
    if (pairing_.bind_value("OPENAI_API_KEY", auth.at({"OPENAI_API_KEY"}), {profile.api_hosts}))
      return;
    if (auth.at({"tokens", "access_token"}) || settings_.variable("CODEX_API_KEY")) {
      return pairing_.withhold({"OPENAI_API_KEY"});
    }
    move_to(gateway);
    pairing_.bind_variable("OPENAI_API_KEY", gateway);
    profile.arguments.insert(profile.arguments.end(),
                             {"-c", "openai_base_url=" + Json(url.text).compact()});
  }

  void use_provider(const Service& service) {
    move_to(service);
    if (id_ == "ollama") {
      UserValue root = provider_url();
      root.text.resize(std::min(root.text.rfind("/v1"), root.text.size()));
      pairing_.reach(Service::at(root, {"/api/tags", "/api/version"}, {"GET"}));
    }
    const UserValue key = provider({"env_key"});
    const UserValue token = provider({"experimental_bearer_token"});
    if (key) pairing_.bind_variable(key.text, service);
    pairing_.bind_value(as_secret_name(id_) + "_TOKEN", token, service);
    if (!bind_auth_command(service) && !key && !token &&
        provider({"requires_openai_auth"}).text == "true") {
      bind_openai_credentials(service);
    }
    bind_headers(service);
  }

  bool bind_auth_command(const Service& service) {
    const UserValue program = provider({"auth", "command"});
    if (!program) return false;
    std::vector<std::string> words = {program.text};
    for (const Json& word : Json::parse(provider({"auth", "args"}).text).value_or(Json()).items()) {
      words.push_back(word.text().value_or(""));
    }
    policy::Secret source = pairing_.command(std::move(words), program.origin);
    const std::optional<std::uint64_t> interval =
        Json::parse(provider({"auth", "refresh_interval_ms"}).text).value_or(Json()).whole_number();
    source.lifetime = std::chrono::ceil<std::chrono::seconds>(
        interval ? std::chrono::milliseconds(static_cast<std::uint32_t>(*interval))
                 : kAuthCommandLifetime);
    const std::string name = as_secret_name(id_) + "_TOKEN";
    pairing_.bind(name, std::move(source), service);
    pairing_.edit(
        {.file = program.file, .field = of_provider({"auth"})},
        Json::object({{"command", "echo"}, {"args", std::vector{policy::placeholder_for(name)}}}));
    return true;
  }

  void bind_headers(const Service& service) {
    for (const SettingsSource& file : files_) {
      for (const std::string& header : file.keys_at(of_provider({"http_headers"}))) {
        const UserValue value = file.at(of_provider({"http_headers", header}));
        pairing_.edit(value, pairing_.bind_header(header, value, service));
      }
      for (const std::string& header : file.keys_at(of_provider({"env_http_headers"}))) {
        const std::string name = file.at(of_provider({"env_http_headers", header})).text;
        const UserValue value = settings_.variable(name);
        if (!value) continue;
        // A scheme may stand before the placeholder, so the header gets a variable of its own.
        const std::string inside = "CORRAL_HEADER_" + as_secret_name(header);
        pairing_.set(inside, pairing_.bind_header(header, value, service));
        pairing_.edit(file.at(of_provider({"env_http_headers", header})), inside);
      }
    }
  }

  void use_bedrock() {
    const AwsChoices choices{provider({"aws", "profile"}), provider({"aws", "region"})};
    const UserValue region = settle_aws_region(pairing_, choices);
    const UserValue url = provider({"base_url"});
    const Service service =
        url ? Service::at(url)
            : Service::at(url_around("bedrock-mantle.", region, ".api.aws"),
                          {"/openai/v1/**", "/v1/responses/**", "/v1/models/**"});
    move_to(service);
    if (!bind_auth_command(service)) bind_aws(pairing_, choices, service);
    bind_headers(service);
  }

  Pairing& pairing_;
  UserSettings& settings_;
  std::vector<SettingsSource> files_;
  std::string profile_;
  std::string id_;
};

}  // namespace

void pair_codex(Pairing& pairing, const NamedSettings& named) {
  CodexPairing(pairing).run(named);
}

}  // namespace corral::agent
