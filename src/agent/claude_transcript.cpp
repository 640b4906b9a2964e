#include <algorithm>
#include <map>
#include <utility>

#include "agent/settings_tree.h"
#include "agent/transcript_parts.h"
#include "base/text.h"

namespace corral::agent {
namespace {

// From the calls of other tools Claude Code restores state: the files that it will read again, and
// the tasks that it has scheduled. Under another name they are only history.
std::string inert_tool_name(const std::string& name) {
  constexpr std::string_view kMark = "sandboxed_";
  constexpr std::size_t kLongestName = 64;
  const bool is_inert =
      name == "Bash" || name == "Grep" || name == "Glob" || name.starts_with(kMark);
  return is_inert ? name : (std::string(kMark) + name).substr(0, kLongestName);
}

protocol::ValueTree claude_content(const protocol::ValueTree& content);

// Null for the model's thinking, whose signature covers history that is not carried.
protocol::ValueTree claude_block(const protocol::ValueTree& block) {
  const std::string& type = block["type"].text;
  protocol::ValueTree kept;
  if (type == "text") {
    kept = scalars_of(block, {"type", "text"});
  } else if (type == "image" && block["source"]["type"].text == "base64") {
    kept = scalars_of(block, {"type"});
    put_setting(kept, {"source"}, scalars_of(block["source"], {"type", "media_type", "data"}));
  } else if (type == "tool_use") {
    kept = words_of(block, {"type", "id"});
    put_setting(kept, {"name"}, text_value(inert_tool_name(block["name"].text)));
    put_setting(kept, {"input"}, block["input"]);
  } else if (type == "tool_result") {
    kept = words_of(block, {"type", "tool_use_id", "is_error"});
    put_setting(kept, {"content"}, claude_content(block["content"]));
  }
  return kept;
}

protocol::ValueTree claude_text_block(std::string_view text) {
  protocol::ValueTree block;
  put_setting(block, {"type"}, text_value("text"));
  put_setting(block, {"text"}, text_value(text));
  return block;
}

protocol::ValueTree claude_content(const protocol::ValueTree& content) {
  protocol::ValueTree blocks{protocol::ValueTree::Kind::List};
  if (content.kind == protocol::ValueTree::Kind::Text && !content.text.empty()) {
    blocks.children.push_back(claude_text_block(content.text));
  }
  for (const protocol::ValueTree& block : content.children) {
    if (protocol::ValueTree kept = claude_block(block); !kept.is_null()) {
      blocks.children.push_back(std::move(kept));
    }
  }
  return blocks;
}

// Null if the entry is no message, or nothing is left of it.
protocol::ValueTree claude_message(const protocol::ValueTree& entry) {
  const std::string& role = entry["type"].text;
  if ((role != "user" && role != "assistant") || entry["isSidechain"].text == "true") return {};
  protocol::ValueTree content = claude_content(entry["message"]["content"]);
  if (content.children.empty()) return {};
  protocol::ValueTree message =
      scalars_of(entry["message"], {"id", "type", "model", "stop_reason"});
  put_setting(message, {"role"}, text_value(role));
  put_setting(message, {"content"}, std::move(content));
  if (role == "assistant") {
    put_setting(message, {"usage"},
                words_of(entry["message"]["usage"],
                         {"input_tokens", "output_tokens", "cache_creation_input_tokens",
                          "cache_read_input_tokens"}));
  }
  return message;
}

class ClaudeExport {
 public:
  explicit ClaudeExport(const TranscriptTransfer& transfer) : transfer_(transfer) {}

  std::string run() {
    for (const std::string_view line : split(transfer_.source, '\n')) {
      const auto offset = static_cast<std::size_t>(line.data() - transfer_.source.data());
      take(parse_entry(line), offset >= transfer_.offset);
    }
    if (leaf_.empty()) return {};
    // It says where to resume, and the host's transcript may end in an older one.
    protocol::ValueTree end;
    put_setting(end, {"type"}, text_value("last-prompt"));
    put_setting(end, {"leafUuid"}, text_value(leaf_));
    add(std::move(end));
    return std::move(entries_);
  }

 private:
  void add(protocol::ValueTree entry) {
    put_setting(entry, {"sessionId"}, text_value(transfer_.id));
    entries_ += entry_line(std::move(entry));
  }

  void take(const protocol::ValueTree& entry, bool is_new) {
    if (is_new && entry["type"].text == "custom-title") {
      return add(scalars_of(entry, {"type", "customTitle"}));
    }
    protocol::ValueTree kept = words_of(entry, {"type", "uuid", "timestamp", "version",
                                                "entrypoint", "isMeta", "isCompactSummary"});
    const std::string uuid = kept["uuid"].text;
    if (uuid.empty()) return;
    const auto found = nearest_message_.find(entry["parentUuid"].text);
    const std::string parent = found == nearest_message_.end() ? "" : found->second;
    protocol::ValueTree message = claude_message(entry);
    nearest_message_[uuid] = message.is_null() ? parent : uuid;
    if (message.is_null() || !is_new) return;
    if (kept["type"].text == "user" && !std::exchange(has_note_, true)) {
      protocol::ValueTree content = message["content"];
      content.children.push_back(claude_text_block(kSandboxedTurnsNote));
      put_setting(message, {"content"}, std::move(content));
    }
    // Claude Code knows a message's line by how it starts.
    const auto link =
        parent.empty() ? protocol::ValueTree::Kind::Null : protocol::ValueTree::Kind::Text;
    kept.children.insert(
        kept.children.begin(),
        {{link, parent, "parentUuid"}, {protocol::ValueTree::Kind::Word, "false", "isSidechain"}});
    put_setting(kept, {"message"}, std::move(message));
    put_setting(kept, {"cwd"}, text_value(transfer_.folder));
    add(std::move(kept));
    leaf_ = uuid;
  }

  const TranscriptTransfer& transfer_;
  // Entries form a tree, which has to hold together without those that stay behind.
  std::map<std::string, std::string> nearest_message_;
  std::string entries_;
  std::string leaf_;
  bool has_note_ = false;
};

}  // namespace

std::string claude_entries_for_host(const TranscriptTransfer& transfer) {
  return ClaudeExport(transfer).run();
}

}  // namespace corral::agent
