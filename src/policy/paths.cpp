#include "policy/paths.h"

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "policy/suggest.h"

namespace corral::policy {
namespace {

constexpr std::size_t kMaxPathLength = 4095;

// A folder, whose name is never a pattern, and what the user wrote below it.
struct Anchored {
  std::string_view folder;
  std::string_view rest;
};

// Slips that a file can hold and a shell's word cannot.
void check_typing(std::string_view text, const Origin& origin) {
  if (printable(text) != text) {
    throw error_at(origin, in_quotes(text) + " holds a character that is invisible or not UTF-8",
                   {{"fix", "save the file as UTF-8, retype the path, or put * in its place"}});
  }
  for (const std::string_view mark : {"\u201c", "\u2018", "\u201e", "\u00a0"}) {
    if (!text.starts_with(mark)) continue;
    throw error_at(origin, in_quotes(text) + " starts with a curly quote or a no-break space",
                   {{"fix", "retype it with plain ones"}});
  }
  if (text.find(" ~/") != std::string_view::npos || text.find(",~/") != std::string_view::npos) {
    throw error_at(origin, in_quotes(text) + " looks like more than one path",
                   {{"write a list", "[PATH, PATH]"}});
  }
}

// A denial that silently names nothing protects nothing, so what a shell would expand is refused.
void check_spelling(std::string_view text, const Origin& origin) {
  if (text.empty()) throw error_at(origin, "the path is empty", {{"for the project", "."}});
  if (text.size() > kMaxPathLength) {
    throw error_at(origin, in_quotes(text) + " is longer than any path",
                   {{"fix", "keep it under 4096 bytes"}});
  }
  if (origin.layer != Origin::Layer::Flag) check_typing(text, origin);
  if (text.starts_with('$') || (text.starts_with('~') && text != "~" && !text.starts_with("~/"))) {
    throw error_at(origin, in_quotes(text) + ": variables and ~NAME are not expanded",
                   {{"write", "~/PATH, an absolute path, or ./ first if that is its name"}});
  }
}

Anchored anchor(std::string_view text, const Origin& origin, const Folders& folders) {
  check_spelling(text, origin);
  if (text.starts_with('~')) return {folders.home, text.substr(1)};
  if (!text.starts_with('/')) {
    return {origin.layer == Origin::Layer::Flag ? folders.current : folders.project, text};
  }
  for (const std::string* known : {&folders.current, &folders.project, &folders.home}) {
    if (is_within(text, *known)) return {*known, relative_to(text, *known)};
  }
  return {"/", text};
}

// The name without its escapes, or nothing if it has a wildcard.
std::optional<std::string> plain_name(std::string_view name) {
  std::string plain;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '*' || name[at] == '?' || name[at] == '[') return std::nullopt;
    if (name[at] == '\\' && at + 1 < name.size()) ++at;
    plain += name[at];
  }
  return plain;
}

std::string escape_brackets(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '[' && !escaped.ends_with('\\')) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void refuse_braces(std::string_view text, const Origin& origin) {
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    const std::size_t end = text.find('}', at);
    const bool escaped = at > 0 && text[at - 1] == '\\';
    if (escaped || end == std::string_view::npos || text.find(',', at) > end) continue;
    throw error_at(origin, in_quotes(text) + ": a glob has no {a,b}",
                   {{"fix", "write a rule for each, or \\{ for a brace in a name"}});
  }
}

FileRule make_rule(Access access, const Anchored& written, const Origin& origin) {
  FileRule rule{.access = access, .path = std::string(written.folder), .origin = origin};
  for (const std::string_view name : split(written.rest, '/')) {
    const std::optional<std::string> plain = plain_name(name);
    if (plain && rule.glob.empty()) {
      rule.path.append("/").append(*plain);
    } else if (plain == "..") {
      throw error_at(origin, in_quotes(written.rest) + " has .. after a wildcard",
                     {{"fix", "write the path without it"}});
    } else if (plain != ".") {
      rule.glob = join_path(rule.glob, name);
    }
  }
  rule.path = normalise(rule.path);
  return rule;
}

}  // namespace

std::string expand_path(std::string_view text, const Origin& origin, const Folders& folders) {
  const Anchored written = anchor(text, origin, folders);
  return normalise(join_path(written.folder, written.rest));
}

std::vector<FileRule> parse_file_rules(Access access, std::string_view text, const Origin& origin,
                                       const Folders& folders) {
  const Anchored written = anchor(text, origin, folders);
  refuse_braces(written.rest, origin);
  std::vector<FileRule> rules = {make_rule(access, written, origin)};
  const std::string literal = escape_brackets(written.rest);
  if (access >= Access::DenyWrite && literal != written.rest) {
    rules.push_back(make_rule(access, {written.folder, literal}, origin));
  }
  for (FileRule& rule : rules) rule.written = text;
  return rules;
}

std::string short_name(std::string_view path, const Folders& folders) {
  if (path != folders.project && is_within(path, folders.project)) {
    return std::string(relative_to(path, folders.project));
  }
  return abbreviate(path, folders.home);
}

}  // namespace corral::policy
