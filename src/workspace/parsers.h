#pragma once

// What the scan, the guard and a review ask about a file's text, as the worker runs it.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/confined.h"
#include "workspace/scan/file_roles.h"

namespace corral::workspace {

struct TextMatch {
  std::size_t offset = 0;
  std::string kind;

  auto fields() { return std::tie(offset, kind); }
};

// The secrets that begin within [from, to), in order. The role is neither Keys nor GitConfig.
std::vector<TextMatch> find_matches(std::string_view text, std::size_t from, std::size_t to,
                                    std::string_view path, FileRole role);
inline constexpr Confined kFindMatches{"scan", WorkerKind::Project, find_matches};

struct MaskedText {
  std::vector<std::string> credentials;
  std::optional<std::string> text;  // nothing if no part of it can be shown

  auto fields() { return std::tie(credentials, text); }
};

MaskedText mask_text(std::string_view text, std::string_view path, FileRole role);
inline constexpr Confined kMaskText{"mask", WorkerKind::Project, mask_text};

// Unlike a password or a private key, a command cannot make one up that is worth anything.
bool holds_issued_token(std::string_view text);
inline constexpr Confined kHoldsIssuedToken{"token", WorkerKind::Project, holds_issued_token};

// An editor's settings, less those that can run nothing. Nothing if they cannot be read.
std::optional<std::string> settings_that_matter(std::string_view text);
inline constexpr Confined kSettingsThatMatter{"editor", WorkerKind::Guard, settings_that_matter};

// What a package manager runs of a manifest without being asked to. Nothing if it cannot be read.
std::optional<std::string> read_install_hooks(std::string_view text);
inline constexpr Confined kReadInstallHooks{"manifest", WorkerKind::Guard, read_install_hooks};

}  // namespace corral::workspace
