#include "policy/document.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "base/text.h"
#include "policy/encoding.h"

namespace corral::policy {
namespace {

Origin at_line(Origin file, int line) {
  file.line = std::max(line, 1);
  return file;
}

Error unquoted_star(const Origin& origin) {
  return error_at(origin, "YAML reads a value that starts with * as an alias, and there is none",
                  {{"put the value in quotes", R"("*", "*.example.com", "**/.env")"}});
}

// To YAML, /* a note */ "~/.ssh" is one path, and denying that would protect nothing.
bool is_comment_of_another_kind(std::string_view text) {
  return (text.starts_with("//") || text.starts_with("/*")) &&
         (text.substr(2).starts_with(' ') || text.find('"') != std::string_view::npos);
}

Error foreign_comment(const Origin& origin) {
  return error_at(origin, "neither YAML nor JSON has comments with // or /*",
                  {{"fix", "remove it, or start it with #"}});
}

// Builds the tree from the parser's events, so that a limit stops the parser at once.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, Origin file) : text_(text), file_(std::move(file)) {}

  YamlNode take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { ++documents_; }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ == 1) add(make(YamlNode::Kind::Null, mark, ""), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = make(YamlNode::Kind::Text, mark, tag);
    if (value.find('\0') != std::string::npos) {
      throw error_at(node.origin, "a value holds a NUL byte", {{"fix", "remove the escape"}});
    }
    if (tag == "?" && is_comment_of_another_kind(value)) throw foreign_comment(node.origin);
    if (tag == "?" && !open_.empty()) refuse_folded(node.origin, mark, value);
    node.value = value;
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw error_at(origin_of(mark), "an alias is inside the value that it names",
                     {{"fix", "write the value out"}});
    }
    charge_tree(found->second, origin_of(mark), open_.size());
    YamlNode copy = found->second;
    copy.origin = origin_of(mark);
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(make(YamlNode::Kind::List, mark, tag), anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(make(YamlNode::Kind::Map, mark, tag), anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Unfinished {
    YamlNode node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<YamlNode> key;  // that waits for its value
    std::map<std::string, int> key_lines;
  };

  [[nodiscard]] Origin origin_of(const YAML::Mark& mark) const {
    return at_line(file_, mark.line + 1);
  }

  [[nodiscard]] YamlNode make(YamlNode::Kind kind, const YAML::Mark& mark,
                              const std::string& tag) const {
    YamlNode node{.kind = kind, .origin = origin_of(mark)};
    if (documents_ > 1) {
      throw error_at(node.origin, "a second YAML document starts here",
                     {{"fix", "remove the \"---\" before it"}});
    }
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      throw error_at(node.origin, "YAML reads a value that starts with ! as a tag",
                     {{"fix", "put the value in quotes; to exclude, use deny or network_deny"}});
    }
    return node;
  }

  // YAML joins the lines of an unquoted value, so a forgotten dash or comma would make one useless
  // rule out of two.
  void refuse_folded(const Origin& origin, const YAML::Mark& mark, const std::string& value) const {
    const std::string_view source = text_.substr(std::min<std::size_t>(mark.pos, text_.size()));
    if (source.starts_with(value) || source.starts_with('&')) return;
    throw error_at(origin, in_quotes(value) + " runs on over more than one line",
                   {{"fix", "add the missing comma or \"- \", and line the items up"}});
  }

  void charge(const YamlNode& node, const Origin& origin, std::size_t depth) {
    if (depth > kMaxPolicyDepth) {
      throw error_at(origin, fmt::format("nested more than {} deep", kMaxPolicyDepth),
                     {{"fix", "check the brackets and the indentation"}});
    }
    bytes_ += node.key.size() + node.value.size();
    if (++values_ > kMaxPolicyValues || bytes_ > kMaxPolicyBytes) {
      throw error_at(origin,
                     fmt::format("more than {} values or {} bytes, counting what aliases repeat",
                                 kMaxPolicyValues, kMaxPolicyBytes),
                     {{"fix", "replace long lists with globs or wildcards"}});
    }
  }

  void charge_tree(const YamlNode& node, const Origin& origin, std::size_t depth) {
    for (const YamlNode& child : node.children) {
      charge(child, origin, depth + 1);
      charge_tree(child, origin, depth + 1);
    }
  }

  // A list's items carry its key, for messages.
  [[nodiscard]] std::string current_key() const {
    if (open_.empty()) return "";
    return open_.back().key ? open_.back().key->value : open_.back().node.key;
  }

  void open(YamlNode node, YAML::anchor_t anchor) {
    node.key = current_key();
    charge(node, node.origin, open_.size());
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Unfinished done = std::move(open_.back());
    open_.pop_back();
    place(std::move(done.node), done.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    node.key = current_key();
    charge(node, node.origin, open_.size());
    place(std::move(node), anchor);
  }

  void place(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Unfinished& parent = open_.back();
    if (parent.node.kind == YamlNode::Kind::Map && !parent.key) {
      check_key(parent, node);
      parent.key = std::move(node);
      return;
    }
    if (parent.key) node.origin = parent.key->origin;
    parent.key.reset();
    parent.node.children.push_back(std::move(node));
  }

  static void check_key(Unfinished& map, const YamlNode& key) {
    if (key.kind != YamlNode::Kind::Text) {
      throw error_at(key.origin, "a key is missing or is not a word", {{"write", "KEY: VALUE"}});
    }
    const auto [first, is_new] = map.key_lines.emplace(key.value, key.origin.line);
    if (!is_new) {
      throw error_at(key.origin, "repeated key " + in_quotes(key.value),
                     {{"fix", fmt::format("merge it with the one on line {}", first->second)}});
    }
  }

  std::string_view text_;
  Origin file_;
  YamlNode root_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
  int documents_ = 0;
};

// The parser would stumble further on, over something else.
void refuse_comment_lines(std::string_view text, const Origin& file) {
  if (!text.starts_with('{')) return;  // a block of text may hold such a line
  for (int number = 1; text.find('\n') != std::string_view::npos; ++number) {
    if (trim(text.substr(0, text.find('\n'))).starts_with("// ")) {
      throw foreign_comment(at_line(file, number));
    }
    text.remove_prefix(text.find('\n') + 1);
  }
}

Error syntax_error(const YAML::Exception& problem, const Origin& file) {
  const Origin origin = at_line(file, problem.mark.line + 1);
  if (problem.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR) ||
      problem.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND ||
      problem.msg == YAML::ErrorMsg::CHAR_IN_ALIAS) {
    return unquoted_star(origin);
  }
  return error_at(origin, "not valid YAML: " + problem.msg,
                  {{"fix", "close each quote and bracket, and indent with spaces"}});
}

}  // namespace

YamlNode parse_document(std::string_view bytes, const Origin& file) {
  std::string text = decode_text(bytes, file);
  // yaml-cpp misses an unclosed quote if a line break ends the file, and would then read all the
  // later rules as part of one value.
  text.erase(text.find_last_not_of(" \t\n") + 1);
  refuse_comment_lines(text, file);
  std::istringstream stream(text);
  TreeBuilder builder(text, file);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    parser.HandleNextDocument(builder);  // may be empty: a closing "---"
    if (parser) {
      throw error_at(at_line(file, 1), "there is more after the end of the YAML document",
                     {{"fix", "remove any stray comma or \"---\""}});
    }
  } catch (const YAML::Exception& problem) {
    throw syntax_error(problem, file);
  }
  YamlNode root = builder.take();
  if (root.kind == YamlNode::Kind::Null) {
    throw error_at(at_line(file, 1), "the policy is empty",
                   {{"fix", "remove the file, or write {} in it for the defaults"}});
  }
  if (root.kind != YamlNode::Kind::Map) {
    throw error_at(root.origin, "a policy is a map of keys, with a space after each colon",
                   {{"for example", "network: [example.com]"}});
  }
  return root;
}

}  // namespace corral::policy
