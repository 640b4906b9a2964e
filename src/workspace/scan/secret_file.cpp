#include "workspace/scan/secret_file.h"

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/path.h"
#include "git/credentials.h"
#include "workspace/parsers.h"

namespace corral::workspace {
namespace {

// A command can put guesses into git's index, so a shorter one being there proves nothing.
constexpr std::size_t kShortestUnguessable = 20;

// git may turn line ends as it checks a file out.
std::string without_carriage_returns(std::string text) {
  std::erase(text, '\r');
  return text;
}

}  // namespace

SecretFile SecretFile::at(const std::string& path, FileRole role) {
  SecretFile file{path, role, read_no_links(AT_FDCWD, path, kMaxMaskedBytes)};
  if (!file.content) {
    file.error = errno;
    return file;
  }
  const std::string& text = *file.content;
  if (role == FileRole::GitConfig) {
    file.masked = git::without_credentials(text);
  } else if (text.empty()) {
    file.masked = text;
  } else if (role != FileRole::Keys && text.find('\0') == std::string::npos) {
    MaskedText masked = kMaskText(text, path, role);
    file.credentials = std::move(masked.credentials);
    file.masked = std::move(masked.text);
  }
  return file;
}

bool SecretFile::is_repositorys_config() const {
  return role == FileRole::GitConfig && name_of(path).starts_with("config");
}

bool SecretFile::is_known_from(const std::map<std::string, std::string>& tracked) const {
  const auto own = tracked.find(path);
  if (own != tracked.end()) {
    const std::string text =
        content ? *content : read_no_links(AT_FDCWD, path, own->second.size()).value_or("");
    if (!text.empty() && without_carriage_returns(text) == without_carriage_returns(own->second)) {
      return true;
    }
  }
  const auto is_tracked = [&](const std::string& credential) {
    return (role == FileRole::Other || credential.size() >= kShortestUnguessable) &&
           std::ranges::any_of(tracked, [&](const auto& version) {
             return version.second.find(credential) != std::string::npos;
           });
  };
  return !credentials.empty() && std::ranges::all_of(credentials, is_tracked);
}

plan::Mount SecretFile::cover() const {
  if (!masked) return {plan::Mount::Kind::Hide, path, FileKind::File};
  return {plan::Mount::Kind::Text, path, FileKind::File, false, *masked};
}

}  // namespace corral::workspace
