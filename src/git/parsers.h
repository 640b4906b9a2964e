#pragma once

// The parsers behind config.h and credentials.h, as the worker runs them.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/confined.h"
#include "git/config.h"

namespace corral::git {

inline auto fields_of(GitSetting& setting) {
  return std::tie(setting.section, setting.subsection, setting.key, setting.value);
}

struct ConfigReading {
  std::vector<GitSetting> settings;
  std::vector<std::pair<std::size_t, std::size_t>> spans;  // of each setting, from its key on
  bool is_sound = false;  // git is known to read every line in the same way

  auto fields() { return std::tie(settings, spans, is_sound); }
};

// Called directly only for the user's own files, which no worker is shown.
ConfigReading read_config(std::string_view text);
inline constexpr Confined kReadConfig{"git-config", WorkerKind::Guard, read_config};

std::string remove_credentials(std::string_view config_text);
inline constexpr Confined kRemoveCredentials{"git-credentials", WorkerKind::Guard,
                                             remove_credentials};

}  // namespace corral::git
