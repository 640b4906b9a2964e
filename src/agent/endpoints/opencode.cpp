#include <algorithm>
#include <array>
#include <set>

#include "agent/endpoints/agents.h"
#include "agent/endpoints/clouds.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

struct OpencodeProvider {
  std::string_view id;
  std::string_view key;
};

constexpr auto kOpencodeProviders = std::to_array<OpencodeProvider>({
    {"anthropic", "ANTHROPIC_API_KEY"},
    {"openai", "OPENAI_API_KEY"},
    {"google", "GOOGLE_GENERATIVE_AI_API_KEY"},
    {"openrouter", "OPENROUTER_API_KEY"},
    {"opencode", "OPENCODE_API_KEY"},
    {"azure", "AZURE_API_KEY"},
});

class OpencodePairing {
 public:
  explicit OpencodePairing(Pairing& pairing) : pairing_(pairing), settings_(pairing.settings()) {}

  void run(const NamedSettings& named) {
    const UserValue content = settings_.variable("OPENCODE_CONFIG_CONTENT");
    if (content) {
      files_.push_back({"", content.origin, settings_as_json(".json", content.text)});
      pairing_.profile().endpoints.unfollowed.push_back(
          {"$OPENCODE_CONFIG_CONTENT", "put it in a file that OPENCODE_CONFIG names"});
    }
    if (const UserValue file = settings_.variable("OPENCODE_CONFIG")) {
      files_.push_back(settings_.named_file(file.text));
    }
    files_.push_back(settings_.home_file(".config/opencode/opencode.jsonc"));
    files_.push_back(named ? settings_.named_file(named->value)
                           : settings_.home_file(".config/opencode/opencode.json"));
    files_.push_back(settings_.home_file(".config/opencode/config.json"));
    logins_ = settings_.home_file(".local/share/opencode/auth.json");
    for (const std::string& id : providers_in_use()) {
      id_ = id;
      if (id == "amazon-bedrock") {
        use_bedrock();
      } else if (id.starts_with("google-vertex")) {
        use_vertex();
      } else if (const UserValue url = provider_url()) {
        use_provider(Service::at(url));
      }
    }
    pair_by_convention(pairing_);
  }

 private:
  [[nodiscard]] std::set<std::string> providers_in_use() const {
    std::set<std::string> ids;
    std::vector<std::string> models = settings_.flag_values({"-m", "--model"});
    for (const SettingsSource& file : files_) {
      for (const std::string& id : file.keys_at({"provider"})) ids.insert(id);
      models.push_back(file.at({"model"}).text);
    }
    for (const std::string& model : models) ids.insert(model.substr(0, model.find('/')));
    if (settings_.variable("AZURE_RESOURCE_NAME")) ids.insert("azure");
    return ids;
  }

  [[nodiscard]] UserValue written(const FieldPath& within) const {
    FieldPath field = {"provider", id_, "options"};
    field.insert(field.end(), within.begin(), within.end());
    return first_value(files_, field);
  }

  // With each {env:NAME} and {file:PATH} filled in.
  [[nodiscard]] UserValue option(const FieldPath& within) const {
    UserValue value = written(within);
    std::string text;
    std::string_view rest = value.text;
    for (std::size_t start = 0; (start = rest.find('{')) != std::string_view::npos;) {
      const std::size_t end = std::min(rest.find('}', start), rest.size() - 1);
      text.append(rest.substr(0, start)).append(filled(rest.substr(start, end - start + 1), value));
      rest.remove_prefix(end + 1);
    }
    value.text = text.append(rest);
    return value;
  }

  [[nodiscard]] std::string filled(std::string_view reference, const UserValue& within) const {
    const std::size_t colon = reference.find(':');
    const std::string name(reference.substr(colon + 1, reference.size() - colon - 2));
    if (reference.starts_with("{env:")) return settings_.variable(name).text;
    if (!reference.starts_with("{file:")) return std::string(reference);
    const bool is_relative = !name.starts_with('/') && !name.starts_with('~');
    const std::string path =
        settings_.absolute(is_relative ? join_path(parent_of(within.file), name) : name);
    if (settings_.could_be_written(path)) return {};
    return std::string(trim(settings_.read_text(path).value_or("")));
  }

  UserValue provider_url() {
    UserValue url = option({"baseURL"});
    pairing_.edit(url, url.text);
    if (url || id_ != "azure") return url;
    pairing_.carry({"AZURE_RESOURCE_NAME"});
    UserValue resource = option({"resourceName"});
    if (!resource) resource = settings_.variable("AZURE_RESOURCE_NAME");
    return resource ? url_around("", resource, ".openai.azure.com/openai") : resource;
  }

  [[nodiscard]] std::string key_name() const {
    const std::string reference = written({"apiKey"}).text;
    if (reference.starts_with("{env:") && reference.ends_with('}')) {
      return reference.substr(5, reference.size() - 6);
    }
    const auto known = std::ranges::find(kOpencodeProviders, id_, &OpencodeProvider::id);
    return known == kOpencodeProviders.end() ? as_secret_name(id_) + "_API_KEY"
                                             : std::string(known->key);
  }

  void use_provider(const Service& service) {
    pairing_.reach(service);
    const std::string name = key_name();
    UserValue key = option({"apiKey"});
    if (!key) key = logins_.at({id_, "key"});
    if (!key) key = settings_.variable(name);
    if (pairing_.bind_value(name, key, service)) {
      pairing_.edit(
          {.file = written({"baseURL"}).file, .field = {"provider", id_, "options", "apiKey"}},
          policy::placeholder_for(name));
    }
    for (const SettingsSource& file : files_) {
      for (const std::string& header : file.keys_at({"provider", id_, "options", "headers"})) {
        const UserValue value = option({"headers", header});
        pairing_.edit(value, pairing_.bind_header(header, value, service));
      }
    }
  }

  void use_bedrock() {
    const AwsChoices choices{option({"profile"}), option({"region"})};
    const UserValue region = settle_aws_region(pairing_, choices);
    const UserValue url = option({"endpoint"}) ? option({"endpoint"}) : option({"baseURL"});
    const Service service =
        url ? Service::at(url, {"/model/**"}, {"POST"}) : bedrock_runtime(settings_, region);
    if (!pairing_.bind_value("AWS_BEARER_TOKEN_BEDROCK", logins_.at({id_, "key"}), service)) {
      bind_aws(pairing_, choices, service);
      read_on_demand("AWS_ACCESS_KEY_ID");
    }
  }

  void use_vertex() {
    UserValue project = option({"project"});
    if (!project) {
      project = settings_.first_variable(
          {"GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GCLOUD_PROJECT"});
    }
    UserValue region = option({"location"});
    if (!region) {
      region = settings_.first_variable(
          {"GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION"});
    }
    if (!region) {
      region = {id_ == "google-vertex" ? "us-central1" : "global", pairing_.profile().origin};
    }
    pairing_.carry({"GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCP_PROJECT",
                    "GCLOUD_PROJECT", "GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION",
                    "VERTEX_LOCATION"});
    bind_google_library(pairing_, vertex_models(region, {project.text}));
    read_on_demand(std::string(kGoogleSecret));
  }

  // The session may never use this provider, so a login that has ended must not stop the launch.
  void read_on_demand(const std::string& name) {
    auto& sources = pairing_.profile().endpoints.sources;
    if (const auto found = sources.find(name); found != sources.end())
      found->second.on_demand = true;
  }

  Pairing& pairing_;
  UserSettings& settings_;
  std::vector<SettingsSource> files_;  // from the one that wins
  SettingsSource logins_;
  std::string id_;
};

}  // namespace

void pair_opencode(Pairing& pairing, const NamedSettings& named) {
  OpencodePairing(pairing).run(named);
}

}  // namespace corral::agent
