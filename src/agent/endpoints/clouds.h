#pragma once

// The model services of AWS, Google Cloud and Azure, and the user's credentials for them.

#include <string>
#include <string_view>
#include <vector>

#include "agent/endpoints/pairing.h"

namespace corral::agent {

inline constexpr std::string_view kGoogleSecret = "GOOGLE_ACCESS_TOKEN";
inline constexpr std::string_view kGoogleTokenUrl = "https://oauth2.googleapis.com/token";
inline constexpr std::string_view kGoogleStandInFile = ".config/corral-google-login.json";

// What an agent's own settings say beside AWS's variables and files. Each may be left empty.
struct AwsChoices {
  UserValue profile;
  UserValue region;
  UserValue export_command;  // prints credentials
  UserValue login_command;   // is run when there are none
};

// The region is also set inside, where the profile that may name it is absent.
UserValue settle_aws_region(Pairing& pairing, const AwsChoices& choices);
Service bedrock_runtime(const UserSettings& settings, const UserValue& region);
Service bedrock_catalogue(const UserSettings& settings, const UserValue& region);
// A Bedrock API key if there is one, and else keys with which the gateway signs.
void bind_aws(Pairing& pairing, const AwsChoices& choices, const Service& service);

// Application Default Credentials, as far as they are in a file.
SettingsSource google_login_file(const UserSettings& settings);
// Only the models of these projects: the same token can do all that the user can in Vertex AI.
Service vertex_models(const UserValue& region, const std::vector<std::string>& projects);
// Binds kGoogleSecret to an access token. `login_command` is run if gcloud has none.
void bind_google(Pairing& pairing, const Service& service, const UserValue& login_command = {});
// The same for an agent that uses Google's own library, which gets a stand-in for the login.
void bind_google_library(Pairing& pairing, const Service& service);

// An Entra ID token: a service principal's if its variables are set, and else from `az`.
policy::Secret azure_token(Pairing& pairing, const policy::Origin& origin);

}  // namespace corral::agent
