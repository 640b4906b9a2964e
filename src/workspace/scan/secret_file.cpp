#include "workspace/scan/secret_file.h"

#include <algorithm>
#include <utility>

#include "agent/project_settings.h"
#include "base/files.h"
#include "base/path.h"
#include "git/credentials.h"
#include "workspace/scan/placeholders.h"

namespace corral::workspace {
namespace {

// A command can put guesses into git's index, so a shorter one being there proves nothing.
constexpr std::size_t kShortestUnguessable = 20;

// git may turn line ends as it checks a file out.
std::string without_carriage_returns(std::string text) {
  std::erase(text, '\r');
  return text;
}

bool is_private_key_text(std::string_view credential) {
  return credential.starts_with("-----BEGIN") || credential.starts_with("Private-Lines") ||
         credential.starts_with("AGE-SECRET-KEY");
}

void mask_text_of(SecretFile& file, std::string text) {
  FileRole role = file.role;
  if (role == FileRole::AgentSettings) {
    std::optional<agent::MaskedSettingsFile> settings =
        agent::mask_project_settings(file.path, text);
    // The schema does not reach a token in a comment.
    role = settings ? FileRole::Other : FileRole::Settings;
    if (settings) {
      text = std::move(settings->text);
      file.credentials = std::move(settings->values);
    }
  }
  const std::vector<TextSpan> spans = find_credentials(text, role);
  for (const TextSpan& span : spans) {
    file.credentials.push_back(text.substr(span.from, span.to - span.from));
  }
  // A program would take a key file with a placeholder in it for a damaged key.
  if (file.role != FileRole::Other || std::ranges::none_of(file.credentials, is_private_key_text)) {
    file.masked = with_placeholders(text, spans);
  }
}

}  // namespace

SecretFile SecretFile::at(const std::string& path, FileRole role) {
  SecretFile file{path, role, read_no_links(AT_FDCWD, path, kMaxMaskedBytes)};
  if (!file.content) return file;
  const std::string& text = *file.content;
  if (role == FileRole::GitConfig) {
    file.masked = git::without_credentials(text);
  } else if (text.empty()) {
    file.masked = text;
  } else if (role != FileRole::Keys && text.find('\0') == std::string::npos) {
    mask_text_of(file, text);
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
