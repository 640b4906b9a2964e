#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "base/report.h"
#include "policy/compose.h"
#include "policy/flags.h"

namespace corral::policy {

inline Folders test_folders() {
  return {"/home/u", "/home/u/p", "/home/u/p/sub", "/home/u/.config/corral"};
}

inline Layer layer_of(const std::string& text, Origin::Layer level = Origin::Layer::Project) {
  const bool own = level == Origin::Layer::User;
  const std::string path = own ? "/home/u/.config/corral/config.yaml" : "/home/u/p/egg.yaml";
  return read_layer(text, file_origin(level, path, test_folders()), test_folders());
}

// The inputs of one launch, with the files in memory.
struct Inputs {
  std::string user = "{}";
  std::string project = "{}";
  std::vector<Flag> flags;
  std::string program;
  std::map<std::string, std::string> bases;

  [[nodiscard]] Policy policy() const {
    std::vector<Layer> layers = with_bases(
        layer_of(project), "/home/u/p/egg.yaml", test_folders(),
        [&](const std::string& path, const Origin& /*asked_at*/) { return bases.at(path); });
    layers.insert(layers.begin(), layer_of(user, Origin::Layer::User));
    layers.push_back(read_flags(flags, test_folders()));
    return compose_policy(layers, program);
  }

  // As it is printed; empty if the policy is accepted.
  [[nodiscard]] std::string refusal() const {
    try {
      static_cast<void>(policy());
    } catch (const Error& error) {
      return render(error);
    }
    return "";
  }
};

inline Policy policy_of(const std::string& project) {
  return Inputs{.project = project}.policy();
}

using Texts = std::vector<std::string>;

inline Texts texts_of(const std::vector<NetworkRule>& rules) {
  Texts texts;
  for (const NetworkRule& rule : rules) texts.push_back(rule.text());
  return texts;
}

inline Texts texts_of(const std::vector<FileRule>& rules) {
  Texts texts;
  for (const FileRule& rule : rules) {
    texts.push_back(std::string(kAccessNames.at(static_cast<std::size_t>(rule.access))) + " " +
                    rule.path + (rule.glob.empty() ? "" : " " + rule.glob));
  }
  return texts;
}

inline Texts texts_of(const std::vector<Setting<std::string>>& settings) {
  Texts texts;
  for (const Setting<std::string>& setting : settings) texts.push_back(setting.value);
  return texts;
}

inline testing::AssertionResult says(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
}

}  // namespace corral::policy
