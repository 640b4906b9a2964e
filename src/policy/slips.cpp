#include "policy/slips.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/suggest.h"

namespace corral::policy {
namespace {

// The spaces of Unicode that `printable` lets through.
constexpr auto kOtherSpaces = std::to_array<std::string_view>(
    {"\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
     "\u2007", "\u2008", "\u2009", "\u200a", "\u202f", "\u205f", "\u3000"});
constexpr auto kQuoteMarks = std::to_array<std::string_view>(
    {"\"", "'", "`", "\u2018", "\u2019", "\u201c", "\u201d", "\u00ab", "\u00bb"});
constexpr auto kBullets =
    std::to_array<std::string_view>({"-", "* ", "+ ", "\u2022", "\u2013", "\u2014", "\u2212"});
constexpr auto kListMarks = std::to_array<std::string_view>({"\uff0c", "\u3001", "\uff1b"});
constexpr auto kAgentTools = std::to_array<std::string_view>(
    {"read", "edit", "write", "multiedit", "glob", "grep", "bash", "shell", "webfetch"});
constexpr std::string_view kSeparators = " ,;:|#";

// The position of the first `part` that no backslash stands before.
std::size_t find_unescaped(std::string_view text, std::string_view part) {
  std::size_t at = text.find(part);
  while (at != std::string_view::npos && at > 0 && text[at - 1] == '\\') {
    at = text.find(part, at + 1);
  }
  return at;
}

bool has_unescaped(std::string_view text, std::string_view part) {
  return find_unescaped(text, part) != std::string_view::npos;
}

// What stands between separators. A set in brackets is not split.
std::vector<std::string> pieces_of(std::string_view text) {
  std::vector<std::string> pieces(1);
  bool is_in_set = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == ']') is_in_set = text[at] == '[';
    if (!is_in_set && kSeparators.find(text[at]) != std::string_view::npos) {
      pieces.emplace_back();
      continue;
    }
    if (text[at] == '\\' && at + 1 < text.size()) pieces.back() += text[at++];
    pieces.back() += text[at];
  }
  std::erase(pieces, "");
  return pieces;
}

// With "?" for each letter beyond ASCII, and for each letter that combining marks follow.
std::string without_accents(std::string_view name, bool& has_marks) {
  std::string letters;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto byte = static_cast<unsigned char>(name[at]);
    const std::string_view two = name.substr(at, 2);
    const std::string_view three = name.substr(at, 3);
    const bool is_mark =
        (two >= "\u0300" && two <= "\u036f") || three == "\u3099" || three == "\u309a";
    if (is_mark && !letters.empty()) {
      letters.back() = '?';
      has_marks = true;
    } else if (byte < 0x80 || byte >= 0xc0) {
      letters += byte < 0x80 ? name[at] : '?';
    }
  }
  return letters;
}

class SlipFinder {
 public:
  SlipFinder(const FileRule& rule, const Folders& folders, const PathLookup& lookup)
      : rule_(rule), text_(rule.written), folders_(folders), lookup_(lookup) {}

  void check() const {
    check_permission_syntax();
    check_marks();
    check_list();
    check_other_syntax();
    check_anchor();
    check_neighbours();
  }

 private:
  [[noreturn]] void refuse(std::string_view problem, std::vector<Fix> fixes) const {
    throw error_at(rule_.origin, fmt::format("{} denies nothing: {}", in_quotes(text_), problem),
                   std::move(fixes));
  }

  static Fix escape_it() { return {"if it is part of the name", "put \\ before it"}; }

  [[nodiscard]] bool is_flag() const { return rule_.origin.layer == Origin::Layer::Flag; }

  [[nodiscard]] std::string place_of(std::string_view piece) const {
    if (piece.starts_with('/')) return normalise(piece);
    if (piece.starts_with("~/")) return normalise(join_path(folders_.home, piece.substr(2)));
    return normalise(join_path(is_flag() ? folders_.current : folders_.project, piece));
  }

  // As in Claude Code's Read(./.env).
  void check_permission_syntax() const {
    const std::size_t open = text_.find('(');
    if (open == std::string_view::npos || !text_.ends_with(')')) return;
    const std::string_view tool = text_.substr(0, open);
    if (std::ranges::count(kAgentTools, lowercase(tool)) == 0) return;
    std::string_view path = text_.substr(open + 1, text_.size() - open - 2);
    if (path.starts_with('/')) path.remove_prefix(1);  // there, only // is the machine's top
    const bool names_path = tool != "Bash" && tool != "Shell" && tool != "WebFetch";
    refuse("that is an agent's permission rule, and corral takes a plain path",
           {{"write", names_path ? std::string(path) : "the path alone, as in deny: [.env]"},
            {"if it is a file's name", fmt::format("./{}", text_)}});
  }

  void check_marks() const {
    const auto is_held = [&](std::string_view mark) { return has_unescaped(text_, mark); };
    const auto is_at_an_end = [&](std::string_view mark) {
      return text_.starts_with(mark) ||
             (text_.ends_with(mark) && !text_.ends_with("\\" + std::string(mark)));
    };
    if (std::ranges::any_of(kOtherSpaces, is_held)) {
      refuse("it holds a no-break space, or another that is not the plain one",
             {{"fix", "retype the path"}, escape_it()});
    }
    if (is_at_an_end(" ")) refuse("it has a space at one end", {{"fix", "remove it"}, escape_it()});
    if (std::ranges::any_of(kQuoteMarks, is_at_an_end)) {
      refuse("a quotation mark is read as part of the name",
             {{"fix", "remove it, or put the whole value in plain quotes"}, escape_it()});
    }
    for (const std::string_view bullet : kBullets) {
      if (!text_.starts_with(bullet)) continue;
      refuse(fmt::format("its {} is read as part of the name", in_quotes(trim(bullet))),
             {{"for an item of a list", fmt::format("- {}", trim(text_.substr(bullet.size())))},
              {"if it is part of the name", fmt::format("./{}", text_)}});
    }
  }

  // A name may well hold a space or a comma, so more than that must point to a list.
  void check_list() const {
    const std::vector<std::string> pieces = pieces_of(text_);
    const auto starts_a_path = [](std::string_view piece) {
      return std::string_view(".*~/").find(piece.front()) != std::string_view::npos;
    };
    const auto is_there = [&](const std::string& piece) {
      return !is_glob(piece) && lookup_.exists(place_of(piece));
    };
    const auto is_held = [&](std::string_view mark) { return has_unescaped(text_, mark); };
    const std::string spaced = std::string(text_) + " ";
    const bool is_list = has_unescaped(spaced, ", ") || has_unescaped(spaced, "; ") ||
                         std::ranges::any_of(kListMarks, is_held) ||
                         (!pieces.empty() && pieces.front() != text_ &&
                          (std::any_of(pieces.begin() + 1, pieces.end(), starts_a_path) ||
                           std::ranges::any_of(pieces, is_there)));
    if (!is_list) return;
    refuse("it is read as one path, and looks like more than one path, or a path and a note",
           {{"name each by itself",
             is_flag() ? "--deny PATH --deny PATH" : "[PATH, PATH], with \" # \" before a note"},
            {"if it is one name", "put \\ before each space or comma in it"}});
  }

  // That of Windows, regular expressions, .gitignore and URLs.
  void check_other_syntax() const {
    for (std::size_t at = text_.find('\\'); at < text_.size() - 1; at = text_.find('\\', at + 2)) {
      if (!is_alphanumeric(text_[at + 1]) && text_[at + 1] != '.') continue;
      refuse("a backslash does not part folders, and a path is no regular expression",
             {{"write it with / and *", "config/*.key"}});
    }
    if (text_.starts_with('!')) {
      refuse("! makes no exception", {{"grant that path", "fs: [\"ro:PATH\"]"}, escape_it()});
    }
    // Web frameworks have folders named [...slug].
    if (text_.starts_with('[') && text_.ends_with(']') &&
        text_.find_first_of("./,") != std::string_view::npos &&
        text_.find("[...") == std::string_view::npos) {
      refuse("it is read as a set of letters", {{"for a list of paths", "deny: [PATH, PATH]"}});
    }
    if (text_.starts_with('%') || text_.starts_with('<') || text_.starts_with("{{") ||
        text_.starts_with('^') || text_.starts_with("file:/") || has_unescaped(text_, "/$")) {
      refuse(
          "nothing in a path is expanded but ~ and wildcards",
          {{"write", "~/PATH, an absolute path, or one that starts at the project"}, escape_it()});
    }
  }

  // In .gitignore a leading slash stands for the top of the project.
  void check_anchor() const {
    if (!text_.starts_with('/')) return;
    const std::string_view inner = text_.substr(1);
    const bool is_meant =
        rule_.path == "/"
            ? rule_.glob.starts_with('.') || rule_.glob.starts_with("*.")
            : !lookup_.exists(rule_.path) &&
                  (rule_.path.starts_with("/.") || lookup_.exists(folders_.project + rule_.path));
    if (!is_meant) return;
    refuse("a leading / is the top of the machine, not of the project",
           {{"for the project's", std::string(inner)}});
  }

  void check_neighbours() const {
    if (!rule_.glob.empty() && lookup_.is_file(rule_.path)) {
      refuse("it looks within a file", {{"write", short_name(rule_.path, folders_)}});
    }
    if (lookup_.exists(rule_.path)) return;
    std::string meant = lookup_.in_other_spelling(rule_.path);
    // As the path reads from the folder above the project.
    const std::string doubled = join_path(folders_.project, name_of(folders_.project));
    if (meant.empty() && rule_.path != doubled && is_within(rule_.path, doubled) &&
        !lookup_.exists(doubled)) {
      meant = join_path(folders_.project, relative_to(rule_.path, doubled));
    }
    if (meant.empty() || !lookup_.exists(meant)) return;
    refuse("it does not exist, but " + in_quotes(short_name(meant, folders_)) +
               " does, which is spelt or encoded otherwise",
           {{"write", short_name(join_path(meant, rule_.glob), folders_)}});
  }

  const FileRule& rule_;
  std::string_view text_;
  const Folders& folders_;
  const PathLookup& lookup_;
};

// The names of folders that are there hold no slip, however they look.
std::string without_odd_folders(const FileRule& rule, const PathLookup& lookup) {
  std::size_t doubted_names = split(rule.glob, '/').size();
  for (std::string path = rule.path; path != "/" && !lookup.exists(path); ++doubted_names) {
    path = std::string(parent_of(path));
  }
  const std::vector<std::string_view> names = split(rule.written, '/');
  if (doubted_names == 0 || doubted_names >= names.size()) return rule.written;
  const auto start =
      static_cast<std::size_t>(names[names.size() - doubted_names].data() - rule.written.data());
  const bool is_plain = is_word_with(rule.written.substr(0, start), "/._~");
  return is_plain ? rule.written : rule.written.substr(start);
}

}  // namespace

bool looks_the_same(std::string_view one, std::string_view other) {
  bool one_has_marks = false;
  bool other_has_marks = false;
  return lowercase(one) == lowercase(other) ||
         (without_accents(one, one_has_marks) == without_accents(other, other_has_marks) &&
          one_has_marks != other_has_marks);
}

void refuse_slip(const FileRule& rule, const Folders& folders, const PathLookup& lookup) {
  if (rule.access < Access::DenyWrite || rule.written.empty()) return;
  if (rule.glob.empty() && lookup.exists(rule.path)) return;
  FileRule doubted = rule;
  doubted.written = without_odd_folders(rule, lookup);
  SlipFinder(doubted, folders, lookup).check();
}

}  // namespace corral::policy
