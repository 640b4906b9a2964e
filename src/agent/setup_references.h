#pragma once

// Follows what the user's set-up names: imports, prompt files, and the scripts of hooks and MCP
// servers. Each comes along read-only and less its credentials, or is noted as left behind.

#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "agent/agent_home.h"
#include "agent/field_walk.h"
#include "agent/setup_mounts.h"

namespace corral::agent {

// A file that names others. It may bring any file if it is the user's alone. If a sandbox or a
// stranger could have written it, it brings only instructions and scripts from within `reach`.
struct Referrer {
  std::string file;                  // on the host; empty for an argument or a variable
  std::string place;                 // where the agent reads it
  std::optional<std::string> reach;  // empty: nothing at all
  int depth = 0;
};

class SetupReferences {
 public:
  SetupReferences(const policy::Policy& policy, host::HostFacts& host, const AgentHome& home,
                  SetupMounts& mounts);

  [[nodiscard]] Referrer referrer_at(const std::string& place, const std::string& file) const;

  // These only note what is named. finish() follows it, once the profile's own paths are shown.
  void add_settings(protocol::ValueTree& settings, const Referrer& from);
  void add_instructions(std::string_view text, const Referrer& from);
  void add_file(std::string_view written, const Referrer& from);

  // Masks the settings, and notes the credentials that this loses. Returns how many.
  std::size_t mask(protocol::ValueTree& settings, const std::string& file);
  // A part of that: the changes that a company endpoint needs.
  void edit_for_endpoints(protocol::ValueTree& settings, const std::string& file) const;

  // Whether the sandbox may learn what the file holds.
  bool may_read(const std::string& path);

  // Shows a file or folder that the profile itself lists.
  void show_listed(const std::string& place, const ResolvedPath& where,
                   std::optional<std::string> reach = std::nullopt);

  void finish();

 private:
  enum class Use {
    Page,      // a file, by a path that may start at the referrer's folder
    Setting,   // the same, or a folder
    Argument,  // a file that a command names
    Data,      // a file or folder other than a script, which a hook's script names
    Code,      // a folder that a command runs in, or that its script needs
    Workspace,
  };

  struct Reference {
    std::string written;
    Use use = Use::Page;
    Referrer from;
    bool is_hook = false;
  };

  void add_field(const SettingsField& field, const protocol::ValueTree& value,
                 const Referrer& from);
  void add_command(const SettingsField& field, const protocol::ValueTree& value,
                   const Referrer& from);
  void add_script(std::string_view text, const Referrer& file, bool is_alone);
  void add_looped_folders(std::string_view text, const Referrer& file);
  void add_neighbour(const std::string& name, const Referrer& file, bool is_alone);
  void add_user_packages(const std::string& name, const Referrer& file);
  void add_package_of(const std::string& place, const std::string& path, const Referrer& from);

  [[nodiscard]] std::string expand(std::string_view written) const;
  void follow(const Reference& reference);
  void follow_glob(const std::string& pattern, const Reference& reference);
  void bring(const std::string& place, const std::string& source, const Reference& reference);
  void leave_behind(const ResolvedPath& where, const Reference& reference);
  [[nodiscard]] bool is_in_own_folder(std::string_view place) const;  // at its top
  [[nodiscard]] bool may_bring(const std::string& place, const ResolvedPath& where,
                               const Reference& reference) const;

  void show(const std::string& place, const ResolvedPath& where, bool one_link,
            const Referrer& from);
  bool inspect_folder(const Referrer& folder);
  bool inspect_file(const Referrer& file, bool is_alone);
  bool inspect_settings(std::string& text, const Referrer& file, bool is_alone);

  const policy::Policy& policy_;
  const policy::AgentProfile& profile_;
  host::HostFacts& host_;
  const AgentHome& home_;
  SetupMounts& mounts_;
  std::deque<Reference> pending_;
  std::set<std::string> placed_;
  std::set<std::string> inspected_;
};

}  // namespace corral::agent
