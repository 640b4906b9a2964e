#pragma once

// What `--image devcontainer` takes from a project's devcontainer.json.

#include <map>
#include <string>
#include <vector>

#include "host/locations.h"
#include "policy/policy.h"
#include "protocol/value_tree.h"

namespace corral::run {

class DevContainer {
 public:
  static constexpr std::size_t kMostFileBytes = 1 << 20;

  static DevContainer of_project(const host::Locations& locations);

  // `file` is absolute. Throws if the values make no sense.
  DevContainer(protocol::ValueTree values, std::string file, std::string project);

  // One of these two is empty.
  std::string reference;           // in a registry
  std::vector<std::string> build;  // for podman build
  std::string dockerfile;

  // Adds the variables and commands to its image. Gives what the user is to be told.
  std::vector<std::string> complete(policy::StoredImage& image);

 private:
  using Variables = std::map<std::string, std::string>;

  [[nodiscard]] policy::Origin origin() const;
  std::string text_of(const protocol::ValueTree& value, const Variables& inside = {});
  std::string value_of_reference(std::string_view named, const Variables& inside);
  std::string script_for(const protocol::ValueTree& command, const Variables& inside);
  std::string steps_for(std::initializer_list<const char*> keys, const Variables& inside);
  void read_build();

  protocol::ValueTree values_;
  std::string file_;
  std::string project_;
  std::vector<std::string> hosts_variables_;
};

}  // namespace corral::run
