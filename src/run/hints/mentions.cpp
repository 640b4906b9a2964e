#include "run/hints/mentions.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/files.h"
#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

namespace corral::run {
namespace {

constexpr std::size_t kMostBytesOfAScript = 128 << 10;
constexpr std::size_t kMostScriptsRead = 32;
constexpr std::size_t kMostEntriesSearched = 2000;
constexpr std::size_t kMostBytesSearched = 4 << 20;

// They describe the user's session or the way to the network, and would be wrong inside.
constexpr auto kSessionVariables = std::to_array<std::string_view>(
    {"*PWD",      "SHLVL",  "TMP*",       "TEMP",     "*DISPLAY", "EDITOR",
     "VISUAL",    "*PAGER", "MAIL",       "BROWSER",  "HOSTNAME", "LOGNAME",
     "SHELL",     "XDG_*",  "SSH_*",      "DBUS_*",   "LD_*",     "DYLD_*",
     "TERM*",     "TMUX*",  "GPG_*",      "CORRAL_*", "*_PROXY",  "*CA_BUNDLE",
     "*CA_CERTS", "SUDO_*", "XAUTHORITY", "*SSL_*",   "*_CERT"});

constexpr auto kOthersFolders = std::to_array<std::string_view>(
    {"node_modules", "vendor", "target", "dist", "build", "venv", "__pycache__", "docs"});

void add_words(std::string_view text, std::set<std::string>& words) {
  const auto is_part = [](char letter) { return is_word_with({&letter, 1}, "_-+./"); };
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), is_part);
    if (end != start) words.emplace(start, end);
    start = std::find_if(end, text.end(), is_part);
  }
}

// As in $NAME, ${NAME}, $(NAME), env.NAME and env("NAME").
void take_references(std::string_view text, std::set<std::string>& wanted,
                     std::vector<std::string>& found) {
  for (std::size_t at = 0; (at = text.find_first_of("${(.\"'", at)) != std::string_view::npos;) {
    const std::size_t start = ++at;
    while (at < text.size() && (is_alphanumeric(text[at]) || text[at] == '_')) ++at;
    if (at == start || !is_capital(text[start])) continue;
    const std::string name(text.substr(start, at - start));
    if (wanted.erase(name) > 0) found.push_back(name);
  }
}

// Nearest the top first, as the search is cut short in a large project.
void search_project(const std::string& project, std::set<std::string>& wanted,
                    std::vector<std::string>& found) {
  const Fd top = open_no_links(AT_FDCWD, project, O_RDONLY | O_DIRECTORY);
  std::size_t entries = 0;
  std::size_t bytes = 0;
  for (std::deque<std::string> folders = {"."}; !folders.empty(); folders.pop_front()) {
    const Fd folder = open_no_links(top.get(), folders.front(), O_RDONLY | O_DIRECTORY);
    for (const FolderEntry& entry : entries_if_listed(folder.get())) {
      if (wanted.empty() || ++entries > kMostEntriesSearched || bytes > kMostBytesSearched) return;
      if (entry.name.starts_with('.') || entry.name.ends_with(".md")) continue;
      if (entry.kind != FolderEntry::Kind::Folder) {
        const std::string text =
            read_no_links(folder.get(), entry.name, kMostBytesOfAScript).value_or("");
        bytes += text.size();
        take_references(text, wanted, found);
      } else if (std::ranges::count(kOthersFolders, entry.name) == 0) {
        folders.push_back(join_path(folders.front(), entry.name));
      }
    }
  }
}

}  // namespace

std::set<std::string> words_of_job(const plan::Plan& plan) {
  std::set<std::string> words;
  for (const std::string& word : plan.launch.command.words) add_words(word, words);
  std::vector<std::string> scripts(words.begin(), words.end());
  scripts.resize(std::min(scripts.size(), kMostScriptsRead));
  if (words.contains("make")) scripts.emplace_back("Makefile");
  for (const std::string& script : scripts) {
    const std::string path = normalise(
        script.starts_with('/') ? script : join_path(plan.launch.command.start_folder, script));
    if (!is_within(path, plan.locations.project)) continue;
    add_words(read_no_links(AT_FDCWD, path, kMostBytesOfAScript).value_or(""), words);
  }
  if (words.contains("npm") || words.contains("pnpm") || words.contains("yarn")) {
    const std::string path = join_path(plan.launch.command.start_folder, "package.json");
    const std::string text = read_no_links(AT_FDCWD, path, kMostBytesOfAScript).value_or("");
    const std::size_t start = std::min(text.find("\"scripts\""), text.size());
    add_words(text.substr(start, text.find("\n  }", start) - start), words);
  }
  std::set<std::string> names;
  for (const std::string& word : words) names.insert(word.substr(word.rfind('/') + 1));
  return names;
}

std::set<std::string> stripped_variables(const plan::Plan& plan, const host::Environment& host) {
  std::set<std::string> wanted;
  for (const auto& [name, value] : host) {
    const auto matches = [&, &variable = name](std::string_view pattern) {
      return policy::matches_name(pattern, variable);
    };
    if (name.size() > 1 && is_capital(name.front()) && !value.empty() &&
        !plan.launch.command.environment.contains(name) &&
        std::ranges::none_of(kSessionVariables, matches)) {
      wanted.insert(name);
    }
  }
  // These were kept out on purpose.
  for (const plan::Row& row : plan.explanation.rows) {
    if (row.area == "env" && row.rule == "withhold") wanted.erase(row.subject);
  }
  for (const policy::Secret& secret : plan.network.secrets) {
    for (const std::string& word : secret.words) wanted.erase(word);
  }
  return wanted;
}

std::vector<std::string> variables_in_use(const plan::Plan& plan, std::set<std::string> wanted) {
  std::vector<std::string> found;
  for (const std::string& word : plan.launch.command.words) take_references(word, wanted, found);
  if (!wanted.empty() && !is_within(plan.locations.home, plan.locations.project)) {
    search_project(plan.locations.project, wanted, found);
  }
  return found;
}

}  // namespace corral::run
