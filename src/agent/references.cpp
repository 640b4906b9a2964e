#include "agent/references.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <utility>

#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/suggest.h"

namespace corral::agent {
namespace {

bool has_ending(std::string_view path, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return path.ends_with(end); });
}

bool is_path_letter(char letter) {
  return is_alphanumeric(letter) || letter == '_' || letter == '-' || letter == '.' ||
         letter == '/' || static_cast<unsigned char>(letter) > 0x7f;
}

// Less a full stop that ends the sentence.
std::string_view leading_path(std::string_view text) {
  text = text.substr(0, std::ranges::find_if_not(text, is_path_letter) - text.begin());
  return text.substr(0, text.find_last_not_of('.') + 1);
}

// What follows the home: /a/b, or quoted parts that `/`, `+` or a comma joins.
std::string path_in_parts(std::string_view text) {
  constexpr std::size_t kLongestExpression = 1024;
  text = text.substr(0, kLongestExpression);
  const auto skip = [&](std::string_view letters) {
    text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
  };
  skip("\"')]}");
  const bool is_plain = text.starts_with('/') && text.size() > 1 && is_path_letter(text[1]);
  std::string path(is_plain ? leading_path(text) : "");
  text.remove_prefix(path.size());
  for (; !is_plain || path.find('.', path.rfind('/') + 2) == std::string::npos;) {
    skip("\"') ");
    if (text.find_first_of("/+,") != 0) break;
    text.remove_prefix(1);
    skip(" ");
    if (text.find_first_of("\"'") != 0) break;
    const std::string_view part = leading_path(text.substr(1));
    path.append("/").append(part);
    text.remove_prefix(part.size() + 1);
  }
  return path;
}

// A space in the path has a backslash before it.
std::string import_at(std::string_view text) {
  std::string path;
  for (std::size_t at = 0; at < text.size() && static_cast<unsigned char>(text[at]) > ' '; ++at) {
    if (text.substr(at).starts_with("\\ ")) ++at;
    path += text[at];
  }
  path.resize(std::min(path.find('#'), path.size()));
  path.resize(path.find_last_not_of(".,;:)]*_") + 1);
  return path;
}

void add_imports_of_line(std::string_view line, std::vector<std::string>& imports) {
  bool in_code = false;
  for (std::size_t at = line.find('@') == std::string_view::npos ? line.size() : 0;
       at < line.size(); ++at) {
    if (line[at] == '`') in_code = !in_code;
    const bool starts_word = at == 0 || std::string_view(" \t([*").find(line[at - 1]) != line.npos;
    if (line[at] != '@' || in_code || !starts_word) continue;
    if (std::string path = import_at(line.substr(at + 1)); !path.empty()) {
      imports.push_back(std::move(path));
    }
  }
}

std::string without_html_comments(std::string_view text) {
  std::string rest;
  for (std::size_t start = text.find("<!--"); start != std::string_view::npos;
       start = text.find("<!--")) {
    const std::size_t end = text.find("-->", start);
    if (end == std::string_view::npos) break;
    rest += text.substr(0, start);
    text.remove_prefix(end + 3);
  }
  return rest.append(text);
}

// The path that the quoted words of a line make, as in join(here, "..", "lib").
std::string quoted_parts(std::string_view line) {
  std::string path;
  for (std::size_t at = line.find_first_of("\"'"); at != std::string_view::npos;) {
    const std::size_t end = line.find(line[at], at + 1);
    if (end == std::string_view::npos) break;
    for (const std::string_view part : split(line.substr(at + 1, end - at - 1), '/')) {
      path = join_path(path, part);
    }
    at = line.find_first_of("\"'", end + 1);
  }
  return path;
}

// For `from a.b import c`, any of a, a/b and a/b/c may be the module.
void add_module(std::string_view dotted, std::string module, std::set<std::string>& names) {
  for (const std::string_view part : split(dotted, '.')) {
    if (!is_word_with(part, "_")) return;
    module = join_path(module, part);
    names.insert({module + ".py", module + "/__init__.py"});
  }
}

void add_modules(std::string_view line, const std::string& folder, std::set<std::string>& names) {
  constexpr std::string_view kImport = "import ";
  constexpr std::string_view kFrom = "from ";
  if (line.find(kImport) == std::string_view::npos) return;
  for (std::string_view statement : split(line, ';')) {
    statement = trim(statement);
    const std::size_t at = statement.find(kImport);
    if (at == std::string_view::npos || (at > 0 && !statement.starts_with(kFrom))) continue;
    const std::string package(at > 0 ? trim(statement.substr(0, at).substr(kFrom.size())) : "");
    for (std::string_view name : split(statement.substr(at + kImport.size()), ',')) {
      name = trim(name);
      add_module(package + "." + std::string(name.substr(0, name.find(' '))), folder, names);
    }
  }
}

// An operator is a word of its own. Quotes go, and nothing is expanded.
std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '\\' && quote != '\'' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && std::string_view(";&|()<>`\n").find(letter) != line.npos) {
      words.insert(words.end(), {std::string(1, letter), ""});
    } else if (quote == 0 && (letter == ' ' || letter == '\t')) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

void add_command_words(const std::vector<std::string>& words, int depth,
                       std::vector<CommandWord>& found) {
  constexpr int kDeepestQuoting = 3;
  std::string before;
  bool is_program = true;
  bool is_output = false;
  for (const std::string& word : words) {
    const std::size_t sign = word.find('=');
    if (word.size() == 1 && std::string_view(";&|()`\n").find(word.front()) != word.npos) {
      is_program = true;
      is_output = false;
    } else if (sign != std::string::npos && is_word_with(word.substr(0, sign), "_-")) {
      found.push_back({word.substr(sign + 1), word.substr(0, sign)});
    } else if (before != ">" && !is_output) {
      found.push_back({word, before, std::exchange(is_program, false)});
      is_output = word == "tee" || word == "touch" || word == "mkdir" || word == "rm";
    }
    if (word.find(' ') != std::string::npos && depth < kDeepestQuoting && before != ">") {
      add_command_words(shell_words(word), depth + 1, found);
    }
    before = word;
  }
}

}  // namespace

bool is_markdown_name(std::string_view path) {
  return has_ending(path, {".md", ".mdc", ".markdown"});
}

bool is_script_name(std::string_view path) {
  return has_ending(path, {".sh", ".bash", ".zsh", ".fish", ".py", ".js", ".mjs", ".cjs", ".ts",
                           ".mts", ".rb", ".pl", ".lua", ".jq", ".awk"});
}

bool is_settings_name(std::string_view path) {
  // The names and digests in these only look like credentials.
  const std::string_view name = name_of(path);
  return has_ending(name, {".json", ".jsonc", ".toml", ".yaml", ".yml"}) &&
         !name.starts_with("package") && name.find("schema") == std::string_view::npos &&
         name.find("-lock") == std::string_view::npos && name != "pyproject.toml";
}

std::vector<std::string> imports_in(std::string_view markdown) {
  std::vector<std::string> imports;
  if (markdown.find('@') == std::string_view::npos) return imports;
  const std::string text =
      without_html_comments(markdown.substr(markdown.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  std::string_view fence;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view mark = trim(line).substr(0, 3);
    if (!fence.empty()) {
      if (mark == fence) fence = {};
    } else if (mark == "```" || mark == "~~~") {
      fence = mark;
    } else {
      add_imports_of_line(line, imports);
    }
  }
  return imports;
}

std::vector<std::string> home_paths_in(std::string_view text, std::string_view home) {
  std::vector<std::string> paths;
  for (const std::string_view start :
       policy::Names{home, "~", "$HOME", "${HOME}", "home()", "homedir()", "env.HOME", "HOME\"",
                     "HOME'", "Dir.home"}) {
    for (std::size_t at = text.find(start); at != std::string_view::npos;
         at = text.find(start, at + start.size())) {
      const std::size_t before = at == 0 ? 0 : text.find_last_not_of(" \"", at - 1);
      if (before < at && text[before] == '>') continue;
      const std::string path = path_in_parts(text.substr(at + start.size()));
      if (path.size() > 1) paths.push_back("~" + normalise(path));
    }
  }
  return paths;
}

std::vector<std::string> looped_folders_in(std::string_view script, std::string_view name) {
  std::set<std::string> folders;
  for (const std::string_view line : split(script, '\n')) {
    std::string_view before = line.substr(0, line.find("/*"));
    if (trim(line).starts_with('#') || before.size() == line.size()) continue;
    if (before.ends_with('"')) before.remove_suffix(1);
    const auto start = std::find_if_not(before.rbegin(), before.rend(), is_path_letter);
    const std::string_view path = before.substr(before.rend() - start);
    // As in "$0.d" and "$DIR/$(basename "$0").d".
    if (name_of(path) == ".d" || path == "0.d") {
      folders.insert(std::string(name) + ".d");
    } else if (path.find('/') != std::string_view::npos) {
      folders.emplace(path.substr(path.find('/') + 1));
    }
  }
  return {folders.begin(), folders.end()};
}

std::vector<std::string> neighbours_in(std::string_view script) {
  std::set<std::string> names;
  std::string modules_folder;
  for (std::string_view line : split(script, '\n')) {
    if (trim(line).starts_with('#')) continue;
    if (line.find("sys.path") != std::string_view::npos) modules_folder = quoted_parts(line);
    add_modules(line, "", names);
    if (!modules_folder.empty()) add_modules(line, modules_folder, names);
    while (!line.empty()) {
      std::string_view path = leading_path(line);
      line.remove_prefix(std::max<std::size_t>(path.size(), 1));
      const bool is_relative = path.starts_with("./") || path.starts_with("../");
      if (is_relative && name_of(path).find('.') == std::string_view::npos) {
        for (const char* ending : {".js", ".cjs", ".ts", "/index.js"}) {
          names.insert(std::string(path) + ending);
        }
      }
      if (name_of(path).find('.', 1) == std::string_view::npos) continue;
      names.emplace(path);
      // As in $DIR/lib.sh and $(dirname "$0")/lib.sh.
      path.remove_prefix(path.find('/') + 1);
      names.emplace(path);
    }
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with('/'); });
  return {names.begin(), names.end()};
}

std::vector<CommandWord> words_of_command(const protocol::ValueTree& command) {
  std::vector<std::string> words;
  if (command.kind == protocol::ValueTree::Kind::List) {
    for (const protocol::ValueTree& word : command.children) words.push_back(word.text);
  } else {
    // An MCP server's command is a path, which may have spaces.
    words.push_back(command.text);
    if (command.text.find(' ') == std::string::npos) words = shell_words(command.text);
  }
  std::vector<CommandWord> found;
  add_command_words(words, 0, found);
  return found;
}

std::vector<std::string> braced_after(std::string_view text, std::string_view opening) {
  std::vector<std::string> found;
  for (std::size_t at = text.find(opening); at != std::string_view::npos;
       at = text.find(opening, at)) {
    const std::size_t start = at + opening.size();
    at = text.find('}', start);
    if (at != std::string_view::npos) found.emplace_back(text.substr(start, at - start));
  }
  return found;
}

}  // namespace corral::agent
