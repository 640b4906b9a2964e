#include "agent/endpoints/clouds.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/aws_profile.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"

namespace corral::agent {
namespace {

// Programs that fetch temporary keys write them to the file again while a run goes on.
constexpr std::chrono::seconds kAwsFileLifetime(30);
// gcloud may print a token from its cache, and says nothing of its age.
constexpr std::chrono::minutes kCommandLifetime(10);
constexpr std::string_view kAzureResource = "https://cognitiveservices.azure.com";

struct AwsFile {
  std::string path;
  AwsProfile profile;
};

AwsFile aws_file(const UserSettings& settings, const std::string& variable, std::string_view usual,
                 const std::string& profile) {
  const UserValue named = settings.variable(variable);
  std::string path = settings.absolute(named ? named.text : usual);
  if (named && settings.could_be_written(path)) {
    throw policy::error_at(named.origin,
                           "it names a file that a sandbox can write, and so put a command in",
                           {{"fix", "move " + shell_quote(path) + " out of the project"}});
  }
  AwsProfile found = read_aws_profile(settings.read_text(path).value_or(""), profile);
  return {std::move(path), std::move(found)};
}

UserValue aws_profile_name(const UserSettings& settings, const AwsChoices& choices) {
  return choices.profile ? choices.profile : settings.variable("AWS_PROFILE");
}

// The credentials file first, as it wins.
std::vector<AwsFile> aws_files(const UserSettings& settings, const std::string& profile) {
  return {aws_file(settings, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", profile),
          aws_file(settings, "AWS_CONFIG_FILE", "~/.aws/config", profile)};
}

std::string aws_setting(const std::vector<AwsFile>& files, const std::string& name) {
  for (const AwsFile& file : files) {
    if (file.profile.contains(name)) return file.profile.at(name);
  }
  return {};
}

// What a login prints goes to the terminal, and not into the secret.
policy::Secret shell_source(Pairing& pairing, const std::string& script, const UserValue& login,
                            const policy::Origin& origin) {
  policy::Secret source = pairing.command(
      {"/bin/sh", "-c",
       login ? fmt::format("({0}\n) || {{ ({1}\n) >&2 && ({0}\n); }}", script, login.text)
             : script},
      origin);
  source.lifetime = kCommandLifetime;
  return source;
}

// In the order of AWS's SDK for JavaScript. Roles, single sign-on and the machine's own identity
// are left to the AWS CLI.
policy::Secret aws_source(Pairing& pairing, const AwsChoices& choices,
                          const policy::Origin& origin) {
  const UserSettings& settings = pairing.settings();
  if (const UserValue& command = choices.export_command) {
    return shell_source(pairing, command.text, choices.login_command, command.origin);
  }
  const UserValue named = aws_profile_name(settings, choices);
  const UserValue id = settings.variable("AWS_ACCESS_KEY_ID");
  const AwsKeys keys{id.text, settings.variable("AWS_SECRET_ACCESS_KEY").text,
                     settings.variable("AWS_SESSION_TOKEN").text};
  const std::string profile = named ? named.text : "default";
  if (keys.is_whole() && !named) {
    return {.words = {"AWS_ACCESS_KEY_ID"}, .origin = id.origin, .value = keys.json()};
  }
  const std::vector<AwsFile> files = aws_files(settings, profile);
  if (aws_setting(files, "role_arn").empty()) {
    for (const AwsFile& file : files) {
      if (!AwsKeys::of(file.profile).is_whole()) continue;
      return {.source = policy::Secret::Source::File,
              .words = {file.path, profile},
              .origin = origin,
              .lifetime = kAwsFileLifetime};
    }
    if (const std::string process = aws_setting(files, "credential_process"); !process.empty()) {
      return shell_source(pairing, process, choices.login_command, origin);
    }
  }
  return shell_source(pairing,
                      "aws configure export-credentials --format process" +
                          (named ? " --profile " + shell_quote(profile) : ""),
                      choices.login_command, origin);
}

UserValue aws_url(const UserSettings& settings, const std::string& variable,
                  std::string_view service, const UserValue& region) {
  if (UserValue url = settings.first_variable({variable, "AWS_ENDPOINT_URL"})) return url;
  const std::string_view fips = settings.is_on("AWS_USE_FIPS_ENDPOINT") ? "-fips" : "";
  return url_around(fmt::format("{}{}.", service, fips), region,
                    region.text.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com");
}

UserValue vertex_url(const UserValue& region) {
  if (region.text == "global") return {"https://aiplatform.googleapis.com", region.origin};
  if (region.text == "us" || region.text == "eu") {
    return url_around("aiplatform.", region, ".rep.googleapis.com");
  }
  return url_around("", region, "-aiplatform.googleapis.com");
}

}  // namespace

UserValue settle_aws_region(Pairing& pairing, const AwsChoices& choices) {
  const UserSettings& settings = pairing.settings();
  UserValue region = choices.region;
  if (!region) region = settings.first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (!region) {
    const UserValue named = aws_profile_name(settings, choices);
    region = {aws_setting(aws_files(settings, named ? named.text : "default"), "region"),
              pairing.profile().origin};
  }
  if (!region) region.text = "us-east-1";
  pairing.set("AWS_REGION", region.text);
  pairing.carry({"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK*", "AWS_USE_FIPS_ENDPOINT"});
  return region;
}

Service bedrock_runtime(const UserSettings& settings, const UserValue& region) {
  return Service::at(
      aws_url(settings, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "bedrock-runtime", region),
      {"/model/**", "/openai/**"}, {"POST"});
}

Service bedrock_catalogue(const UserSettings& settings, const UserValue& region) {
  return Service::at(aws_url(settings, "AWS_ENDPOINT_URL_BEDROCK", "bedrock", region),
                     {"/inference-profiles/**", "/foundation-models/**"}, {"GET"});
}

void bind_aws(Pairing& pairing, const AwsChoices& choices, const Service& service) {
  if (pairing.bind_variable("AWS_BEARER_TOKEN_BEDROCK", service)) {
    pairing.withhold({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"});
  } else {
    policy::Secret source = aws_source(pairing, choices, pairing.profile().origin);
    source.form = policy::Secret::Form::AwsKeys;
    pairing.bind("AWS_ACCESS_KEY_ID", std::move(source), service);
    pairing.edit(pairing.settings().variable("AWS_ACCESS_KEY_ID"),
                 policy::placeholder_for("AWS_ACCESS_KEY_ID"));
    pairing.set("AWS_SECRET_ACCESS_KEY", policy::placeholder_for("AWS_SECRET_ACCESS_KEY"));
  }
  pairing.withhold(
      {"AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"});
  for (const UserValue& setting :
       {choices.profile, choices.export_command, choices.login_command}) {
    pairing.edit(setting, Json());
  }
}

SettingsSource google_login_file(const UserSettings& settings) {
  const UserValue named = settings.variable("GOOGLE_APPLICATION_CREDENTIALS");
  const UserValue folder = settings.variable("CLOUDSDK_CONFIG");
  const std::string path =
      settings.absolute(named ? named.text
                              : join_path(folder ? folder.text : "~/.config/gcloud",
                                          "application_default_credentials.json"));
  const Json login = Json::parse(settings.read_text(path).value_or("")).value_or(Json());
  if (named && !login.is_object()) {
    throw policy::error_at(named.origin, path + " is not a JSON file that can be read",
                           {{"fix", "name Google's credential file itself"}});
  }
  return {path,
          {policy::Origin::Layer::Agent, abbreviate(path, settings.locations().home), 0, 1},
          login};
}

Service vertex_models(const UserValue& region, const std::vector<std::string>& projects) {
  std::vector<std::string> paths;
  for (const std::string& project : projects) {
    if (is_word_with(project, "-.:")) {
      paths.push_back(fmt::format("/v1*/projects/{}/locations/*/publishers/**", project));
    }
  }
  // With an API key, the key names the project.
  paths.emplace_back("/v1*/publishers/*/models/*");
  return Service::at(vertex_url(region), {paths.begin(), paths.end()}, {"POST"});
}

void bind_google(Pairing& pairing, const Service& service, const UserValue& login_command) {
  const SettingsSource file = google_login_file(pairing.settings());
  const std::string type = file.at({"type"}).text;
  policy::Secret source{
      .source = policy::Secret::Source::File, .words = {file.path}, .origin = file.origin};
  if (type == "service_account" || (type == "authorized_user" && !login_command)) {
    source.form = policy::Secret::Form::GoogleLogin;
  } else if (pairing.settings().could_be_written(file.path) && !type.empty()) {
    throw policy::error_at(file.origin, "a sandbox can write this login, and it may name a command",
                           {{"fix", "move it out of the project"}});
  } else {
    source = shell_source(pairing, "gcloud auth application-default print-access-token",
                          login_command, pairing.profile().origin);
  }
  pairing.bind(std::string(kGoogleSecret), std::move(source), service);
  pairing.withhold({"GOOGLE_APPLICATION_CREDENTIALS"});
  pairing.edit(login_command, Json());
}

void bind_google_library(Pairing& pairing, const Service& service) {
  bind_google(pairing, service);
  const UserSettings& settings = pairing.settings();
  Json login = Json::object({{"type", "authorized_user"},
                             {"client_id", "corral"},
                             {"client_secret", "corral"},
                             {"refresh_token", policy::placeholder_for(kGoogleSecret)}});
  if (const UserValue quota = google_login_file(settings).at({"quota_project_id"})) {
    login.set("quota_project_id", quota.text);
  }
  policy::AgentProfile& profile = pairing.profile();
  profile.endpoints.home_files[std::string(kGoogleStandInFile)] = login.indented() + "\n";
  pairing.set("GOOGLE_APPLICATION_CREDENTIALS",
              join_path(settings.locations().named_home, kGoogleStandInFile));
  pairing.reach(Service::at({std::string(kGoogleTokenUrl), profile.origin}, {""}, {"POST"}));
}

policy::Secret azure_token(Pairing& pairing, const policy::Origin& origin) {
  const UserSettings& settings = pairing.settings();
  const UserValue tenant = settings.variable("AZURE_TENANT_ID");
  const UserValue client = settings.variable("AZURE_CLIENT_ID");
  const UserValue password = settings.variable("AZURE_CLIENT_SECRET");
  pairing.withhold({"AZURE_CLIENT_SECRET"});
  if (tenant && client && password) {
    const Json login = Json::object({{"tenant_id", tenant.text},
                                     {"client_id", client.text},
                                     {"client_secret", password.text},
                                     {"scope", fmt::format("{}/.default", kAzureResource)}});
    return {.words = {"AZURE_CLIENT_SECRET"},
            .origin = password.origin,
            .form = policy::Secret::Form::AzureLogin,
            .value = login.compact()};
  }
  std::vector<std::string> words = {
      "az",      "account",     "get-access-token", "--resource", std::string(kAzureResource),
      "--query", "accessToken", "--output",         "tsv"};
  if (tenant) words.insert(words.end(), {"--tenant", tenant.text});
  return pairing.command(std::move(words), origin);
}

}  // namespace corral::agent
