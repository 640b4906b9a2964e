#pragma once

// The changes to a profile by which a credential goes to one endpoint and to no other.

#include <string>
#include <vector>

#include "agent/endpoints/user_settings.h"

namespace corral::agent {

// A service that an agent uses, as the requests that it may be sent.
struct Service {
  std::vector<policy::NetworkRule> rules;
  bool plain_http = false;

  // What lies at these paths under the URL's own. Throws unless it is an http or https URL.
  static Service at(const UserValue& url, const policy::Names& paths = {"/**"},
                    const policy::Names& methods = {});

  Service& add(const Service& other);
  [[nodiscard]] bool is_at(std::string_view host) const;
};

// "https://" + before + name + after. Throws unless the name is a single label, as a region is.
UserValue url_around(std::string_view before, const UserValue& name, std::string_view after);

// A variable's name made from any text, for a secret that has none of its own.
std::string as_secret_name(std::string_view text);

class Pairing {
 public:
  Pairing(policy::AgentProfile& profile, UserSettings& settings)
      : profile_(profile), settings_(settings) {}

  [[nodiscard]] policy::AgentProfile& profile() { return profile_; }
  [[nodiscard]] UserSettings& settings() { return settings_; }

  void reach(const Service& service);
  // Takes the maker's hosts away. The login stays bound to them, and so is sent nowhere.
  void leave_makers_hosts(const policy::Names& hosts);

  // Binds one of the profile's keys, wherever it is found, or adds a key of that name.
  void bind(const std::string& name, const Service& service);
  // The same for a key from this source.
  void bind(const std::string& name, policy::Secret source, const Service& service);
  void bind_login(const Service& service);
  // These return false if it is not set. Inside, it is the placeholder wherever it stood.
  bool bind_value(const std::string& name, const UserValue& value, const Service& service);
  bool bind_variable(const std::string& name, const Service& service);
  // Returns a header's value for inside: with a placeholder, if it holds a credential.
  std::string bind_header(std::string_view header, const UserValue& value, const Service& service);
  [[nodiscard]] bool is_bound(const std::string& name) const;

  // Runs on the host, with the variables that the user's settings add.
  [[nodiscard]] policy::Secret command(std::vector<std::string> words,
                                       const policy::Origin& origin) const;

  void set(const std::string& name, const std::string& text);
  void carry(const policy::Names&
                 names);  // variables or globs, with the values that they have on the host
  void withhold(const policy::Names& names);
  void edit(const UserValue& where, const Json& value);

  // Says so if a file that a sandbox can write sets one of these fields.
  void note_unfollowed(const SettingsSource& file, const std::vector<FieldPath>& fields,
                       const std::string& fix);

 private:
  [[nodiscard]] policy::Secret source_of(const std::string& name, const UserValue& value) const;

  policy::AgentProfile& profile_;
  UserSettings& settings_;
  std::vector<std::string> bound_;
};

}  // namespace corral::agent
