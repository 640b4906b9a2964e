#pragma once

// Makes one tool's settings fit for the sandbox: tokens become placeholders, and what only the host
// can use is left out.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/setup/package_settings.h"
#include "agent/setup/package_tools.h"

namespace corral::agent {

class PackageSettingsEditor {
 public:
  PackageSettingsEditor(const policy::Policy& policy, const PackageTool& tool, UserFiles& files,
                        PackageSettings& result)
      : policy_(policy), tool_(tool), files_(files), result_(result) {}

  // The settings of one file, or the variables. An earlier call may have named their registries.
  void edit(std::vector<ToolSetting>& settings, bool was_writable);

  // What the sandbox gets in place of a token for the registry at `url`. Nothing if it is to have
  // none: a registry that it reaches without the token would refuse a placeholder.
  std::optional<std::string> stand_in(std::string_view url, const std::string& token);

  [[nodiscard]] const std::vector<std::string>& registry_urls() const { return urls_; }

 private:
  using Settings = std::vector<ToolSetting>;

  [[nodiscard]] bool is_given_by_policy(const std::string& value) const;
  void expand_variables(ToolSetting& setting, bool was_writable);
  void note_registries(const ToolSetting& setting, const Settings& all);
  PrivateRegistry* note_registry(std::string_view url, bool has_token);
  [[nodiscard]] std::string registry_of(const ToolSetting& setting, const Settings& all) const;
  void edit_credential(ToolSetting& setting, const Settings& all);
  std::string edit_login(std::string_view login, std::string_view url);
  bool is_for_host_only(const ToolSetting& setting);
  void edit_value(ToolSetting& setting, bool was_writable);
  void leave_behind(std::string_view what, std::string fix = {});

  const policy::Policy& policy_;
  const PackageTool& tool_;
  UserFiles& files_;
  PackageSettings& result_;
  std::vector<std::string> urls_;
  std::map<std::string, std::string> urls_by_id_;
  std::string default_url_;
  int tokens_ = 0;
};

}  // namespace corral::agent
