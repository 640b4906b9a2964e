// The agents whose endpoints are chosen by a few variables.

#include <algorithm>
#include <array>

#include "agent/endpoints/agents.h"
#include "agent/endpoints/clouds.h"
#include "base/text.h"

namespace corral::agent {
namespace {

using Rank = UserSettings::Rank;

constexpr std::string_view kGeminiHost = "generativelanguage.googleapis.com";

struct KeyConvention {
  std::string_view key;
  std::string_view makers_host;
  std::array<std::string_view, 2> urls;
};

constexpr auto kKeyConventions = std::to_array<KeyConvention>({
    {"ANTHROPIC_API_KEY", "api.anthropic.com", {"ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"}},
    {"ANTHROPIC_AUTH_TOKEN", "api.anthropic.com", {"ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"}},
    {"OPENAI_API_KEY", "api.openai.com", {"OPENAI_BASE_URL", "OPENAI_API_BASE"}},
    {"GEMINI_API_KEY", kGeminiHost, {"GEMINI_API_BASE", "GOOGLE_GEMINI_BASE_URL"}},
    {"DEEPSEEK_API_KEY", "api.deepseek.com", {"DEEPSEEK_API_BASE", "DEEPSEEK_BASE_URL"}},
    {"OPENROUTER_API_KEY", "openrouter.ai", {"OPENROUTER_API_BASE", "OPENROUTER_BASE_URL"}},
});

// For a program that takes one endpoint in place of its maker's, with the same requests allowed.
void move_api_hosts(Pairing& pairing, const UserValue& url) {
  std::vector<policy::NetworkRule>& hosts = pairing.profile().api_hosts;
  const policy::NetworkRule usual = hosts.front();
  policy::Names paths(usual.paths.begin(), usual.paths.end());
  if (paths.empty()) paths = {"/**"};
  hosts.front() =
      Service::at(url, paths, {usual.methods.begin(), usual.methods.end()}).rules.front();
}

void use_gemini_on_vertex(Pairing& pairing) {
  const UserSettings& settings = pairing.settings();
  const UserValue project =
      settings.first_variable({"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"});
  UserValue region = settings.variable("GOOGLE_CLOUD_LOCATION");
  const UserValue global{"global", pairing.profile().origin};
  const UserValue url = settings.variable("GOOGLE_VERTEX_BASE_URL");
  Service service =
      url ? Service::at(url) : vertex_models(region ? region : global, {project.text});
  if (!url && region && settings.variable("GOOGLE_API_KEY")) {
    service.add(vertex_models(global, {project.text}));
  }
  pairing.profile().with_key.clear();  // it would choose the Gemini API
  pairing.leave_makers_hosts({kGeminiHost});
  pairing.reach(service);
  pairing.carry({"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_API_VERSION", "GOOGLE_VERTEX_BASE_URL",
                 "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION"});
  if (!pairing.bind_variable("GOOGLE_API_KEY", service)) bind_google_library(pairing, service);
}

// `set-env` takes NAME=VALUE, or a list of those.
void add_aider_variables(UserSettings& settings, const SettingsSource& file) {
  const std::string text = file.at({"set-env"}).text;
  std::vector<std::string> pairs;
  for (const Json& item : Json::parse(text).value_or(Json::array().push(text)).items()) {
    pairs.push_back(item.text().value_or(""));
  }
  std::ranges::move(settings.flag_values({"--set-env"}), std::back_inserter(pairs));
  settings.add_variables({"", file.origin, settings_as_json(".env", join(pairs, "\n"))}, {},
                         Rank::OverEnvironment);
}

void use_aider_on_cloud(Pairing& pairing, const std::string& model) {
  const UserSettings& settings = pairing.settings();
  if (model.starts_with("bedrock/")) {
    const AwsChoices choices{.region = settings.variable("AWS_REGION_NAME")};
    bind_aws(pairing, choices, bedrock_runtime(settings, settle_aws_region(pairing, choices)));
  } else if (model.starts_with("vertex_ai/")) {
    UserValue region = settings.variable("VERTEXAI_LOCATION");
    if (!region) region = {"us-central1", pairing.profile().origin};
    pairing.carry({"VERTEXAI_PROJECT", "VERTEXAI_LOCATION"});
    bind_google_library(pairing,
                        vertex_models(region, {settings.variable("VERTEXAI_PROJECT").text}));
  }
}

}  // namespace

void pair_by_convention(Pairing& pairing) {
  for (const KeyConvention& convention : kKeyConventions) {
    const std::string key(convention.key);
    const policy::Names urls(convention.urls.begin(), convention.urls.end());
    const UserValue url = pairing.settings().first_variable(urls);
    if (!url || pairing.is_bound(key) ||
        std::ranges::count(pairing.profile().keys, key, &policy::AgentKey::name) == 0) {
      continue;
    }
    const Service service = Service::at(url);
    if (service.is_at(convention.makers_host)) continue;
    pairing.carry(urls);
    pairing.reach(service);
    if (!pairing.bind_variable(key, service)) pairing.bind(key, service);
  }
}

void pair_gemini(Pairing& pairing, const NamedSettings& named) {
  UserSettings& settings = pairing.settings();
  const SettingsSource own = settings.home_file(".gemini/.env");
  settings.add_variables(own.document.is_null() ? settings.home_file(".env") : own, {},
                         Rank::UnderEnvironment);
  const SettingsSource file =
      named ? settings.named_file(named->value) : settings.home_file(".gemini/settings.json");
  const std::string login = file.at({"security", "auth", "selectedType"}).text;
  if (login == "vertex-ai" || (login.empty() && settings.is_on("GOOGLE_GENAI_USE_VERTEXAI"))) {
    return use_gemini_on_vertex(pairing);
  }
  const UserValue url = settings.variable("GOOGLE_GEMINI_BASE_URL");
  if (!url || Service::at(url).is_at(kGeminiHost)) return;
  const Service service = Service::at(url, {"/v1*/**"});
  pairing.leave_makers_hosts({kGeminiHost});
  pairing.reach(service);
  pairing.carry(
      {"GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_API_VERSION", "GEMINI_API_KEY_AUTH_MECHANISM"});
  pairing.bind("GEMINI_API_KEY", service);
}

void pair_aider(Pairing& pairing, const NamedSettings& named) {
  UserSettings& settings = pairing.settings();
  settings.add_variables(settings.home_file(".env"), {}, Rank::OverEnvironment);
  const SettingsSource file =
      named ? settings.named_file(named->value) : settings.home_file(".aider.conf.yml");
  add_aider_variables(settings, file);
  const auto option = [&](const std::string& name) {
    const std::vector<std::string> given = settings.flag_values({"--" + name});
    if (!given.empty()) return UserValue{given.back(), {policy::Origin::Layer::Flag, "--" + name}};
    const UserValue variable = settings.variable("AIDER_" + as_secret_name(name));
    return variable ? variable : file.at({name});
  };
  if (const UserValue url = option("openai-api-base")) {
    pairing.set("OPENAI_API_BASE", url.text);
    pairing.edit(url, url.text);
    pairing.reach(Service::at(url));
    if (!pairing.bind_variable("OPENAI_API_KEY", Service::at(url))) {
      pairing.bind("OPENAI_API_KEY", Service::at(url));
    }
  }
  if (const UserValue url = settings.variable("AZURE_API_BASE")) {
    pairing.carry({"AZURE_API_BASE", "AZURE_API_VERSION"});
    pairing.bind_variable("AZURE_API_KEY", Service::at(url));
  }
  if (const UserValue url = settings.variable("OLLAMA_API_BASE")) {
    pairing.carry({"OLLAMA_API_BASE"});
    pairing.reach(Service::at(url, {"/api/chat", "/api/generate", "/api/show", "/api/tags"}));
  }
  use_aider_on_cloud(pairing, option("model").text);
  pair_by_convention(pairing);
}

void pair_copilot(Pairing& pairing, const NamedSettings& /*named*/) {
  const UserSettings& settings = pairing.settings();
  // A token of GitHub Enterprise Cloud is for the company's own subdomain.
  const UserValue host = settings.first_variable({"COPILOT_GH_HOST", "GH_HOST"});
  const std::size_t scheme = host.text.find("://");
  const std::string name = host.text.substr(scheme == std::string::npos ? 0 : scheme + 3);
  if (name.ends_with(".ghe.com")) {
    pairing.carry({"COPILOT_GH_HOST", "GH_HOST"});
    pairing.profile().api_hosts = Service::at({"https://copilot-api." + name, host.origin})
                                      .add(Service::at({"https://api." + name, host.origin},
                                                       {"/user", "/copilot_internal/**"}, {"GET"}))
                                      .rules;
  }
  const UserValue url = settings.variable("COPILOT_PROVIDER_BASE_URL");
  if (!url) return;
  const Service service = Service::at(url);
  pairing.bind("COPILOT_GITHUB_TOKEN", {pairing.profile().api_hosts});
  pairing.reach(service);
  pairing.carry({"COPILOT_PROVIDER_*", "COPILOT_OFFLINE"});
  for (const char* key : {"COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"}) {
    pairing.bind_variable(key, service);
  }
}

void pair_cursor(Pairing& pairing, const NamedSettings& /*named*/) {
  if (const UserValue url = pairing.settings().variable("CURSOR_API_ENDPOINT")) {
    pairing.carry({"CURSOR_API_ENDPOINT"});
    pairing.reach(Service::at(url));
  }
}

// OLLAMA_HOST is a URL, HOST:PORT, a host or :PORT.
void pair_ollama(Pairing& pairing, const NamedSettings& /*named*/) {
  UserValue url = pairing.settings().variable("OLLAMA_HOST");
  if (!url) return;
  pairing.carry({"OLLAMA_HOST"});
  if (url.text.find("://") == std::string::npos) {
    if (url.text.starts_with(':')) url.text.insert(0, "localhost");
    const bool has_port = url.text.find(':') != std::string::npos && !url.text.ends_with(']');
    url.text = "http://" + url.text + (has_port ? "" : ":11434");
  }
  move_api_hosts(pairing, url);
}

}  // namespace corral::agent
