// The scan's part of workspace/parsers.h. It runs in a worker.

#include <algorithm>

#include "agent/project_settings.h"
#include "protocol/secret_detectors.h"
#include "workspace/parsers.h"
#include "workspace/scan/placeholders.h"

namespace corral::workspace {
namespace {

bool is_private_key_text(std::string_view credential) {
  return credential.starts_with("-----BEGIN") || credential.starts_with("Private-Lines") ||
         credential.starts_with("AGE-SECRET-KEY");
}

}  // namespace

std::vector<TextMatch> find_matches(std::string_view text, std::size_t from, std::size_t to,
                                    std::string_view path, FileRole role) {
  std::vector<TextMatch> matches;
  for (const protocol::SecretMatch& match : protocol::find_secrets(text, from, to)) {
    matches.push_back({match.offset, std::string(match.kind)});
  }
  if (from > 0 || role == FileRole::Other) return matches;
  if (role == FileRole::ToolSettings) {
    const auto masked = agent::mask_project_settings(path, text);
    if (!masked) return find_matches(text, from, to, path, FileRole::Settings);
    if (!matches.empty()) return matches;
    if (masked->values.empty()) {
      const std::vector<TextSpan> in_comments = find_credentials(text, role);
      if (in_comments.empty()) return {};
      return {{in_comments.front().from, "credential in settings"}};
    }
    // The file may spell it with escapes.
    const std::size_t at = text.find(masked->values.front());
    return {{at == std::string_view::npos ? 0 : at, "credential in settings"}};
  }
  std::size_t offset =
      role == FileRole::Env ? protocol::find_env_value(text) : std::string_view::npos;
  if (offset == std::string_view::npos && matches.empty()) {
    std::vector<TextSpan> spans = find_credentials(text, role);
    // Here it is in a comment, where "TOKEN=x" only shows how to fill the file in.
    if (role == FileRole::Env) std::erase_if(spans, [](auto it) { return it.to - it.from < 4; });
    if (!spans.empty()) offset = spans.front().from;
  }
  if (offset != std::string_view::npos) {
    matches.push_back({offset, role == FileRole::Env ? ".env file" : "credential in settings"});
    std::ranges::sort(matches, {}, &TextMatch::offset);
  }
  return matches;
}

MaskedText mask_text(std::string_view text, std::string_view path, FileRole role) {
  MaskedText masked;
  FileRole rest = role;
  std::optional<agent::MaskedSettingsFile> settings;
  if (role == FileRole::ToolSettings) {
    settings = agent::mask_project_settings(path, text);
    if (!settings) rest = FileRole::Settings;
  }
  if (settings) {
    text = settings->text;
    masked.credentials = std::move(settings->values);
  }
  const std::vector<TextSpan> spans = find_credentials(text, rest);
  for (const TextSpan& span : spans) {
    masked.credentials.emplace_back(text.substr(span.from, span.to - span.from));
  }
  // A program would take a key file with a placeholder in it for a damaged key.
  if (role != FileRole::Other || std::ranges::none_of(masked.credentials, is_private_key_text)) {
    masked.text = with_placeholders(text, spans);
  }
  return masked;
}

bool holds_issued_token(std::string_view text) {
  return std::ranges::any_of(
      protocol::find_secrets(text, 0, text.size()), [&](const protocol::SecretMatch& match) {
        return match.kind != protocol::kPrivateKeyKind && text[match.offset] != ':';
      });
}

}  // namespace corral::workspace
