#include <utility>

#include "agent/settings_tree.h"
#include "agent/transcript_parts.h"
#include "base/text.h"

namespace corral::agent {
namespace {

// A text, or a list of texts and embedded images.
protocol::ValueTree codex_content(const protocol::ValueTree& content) {
  if (content.kind == protocol::ValueTree::Kind::Text) return content;
  protocol::ValueTree parts{protocol::ValueTree::Kind::List};
  for (const protocol::ValueTree& part : content.children) {
    if (!part["text"].is_null()) {
      parts.children.push_back(scalars_of(part, {"type", "text"}));
    } else if (part["image_url"].text.starts_with("data:")) {
      parts.children.push_back(scalars_of(part, {"type", "image_url"}));
    }
  }
  return parts;
}

// What the model is sent. Null for a developer's or the system's message, which it would obey.
protocol::ValueTree codex_model_item(const protocol::ValueTree& item) {
  const std::string& type = item["type"].text;
  const std::string& role = item["role"].text;
  protocol::ValueTree kept;
  if (type == "message" && (role == "user" || role == "assistant")) {
    kept = words_of(item, {"type", "role", "phase"});
    put_setting(kept, {"content"}, codex_content(item["content"]));
  } else if (type == "function_call" || type == "custom_tool_call") {
    kept = scalars_of(item, {"type", "name", "namespace", "call_id", "arguments", "input"});
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    kept = scalars_of(item, {"type", "call_id"});
    put_setting(kept, {"output"}, codex_content(item["output"]));
  } else if (type == "compaction") {
    kept = scalars_of(item, {"type", "encrypted_content"});
  }
  return kept;
}

// What the user is shown of the history.
protocol::ValueTree codex_event(const protocol::ValueTree& event, const std::string& id) {
  const std::string& type = event["type"].text;
  if (type == "user_message" || type == "agent_message")
    return scalars_of(event, {"type", "message"});
  protocol::ValueTree kept = words_of(event, {"type", "turn_id", "started_at", "completed_at",
                                              "reason", "started_at_ms", "completed_at_ms"});
  if (type == "task_started" || type == "task_complete" || type == "turn_aborted") return kept;
  const protocol::ValueTree& item = event["item"];
  if (type != "item_completed" ||
      (item["type"].text != "UserMessage" && item["type"].text != "AgentMessage")) {
    return {};
  }
  protocol::ValueTree message = words_of(item, {"type", "id"});
  put_setting(message, {"content"}, codex_content(item["content"]));
  put_setting(kept, {"item"}, std::move(message));
  put_setting(kept, {"thread_id"}, text_value(id));
  return kept;
}

protocol::ValueTree codex_compaction(const protocol::ValueTree& payload) {
  protocol::ValueTree kept = scalars_of(payload, {"message"});
  protocol::ValueTree history{protocol::ValueTree::Kind::List};
  for (const protocol::ValueTree& item : payload["replacement_history"].children) {
    if (protocol::ValueTree each = codex_model_item(item); !each.is_null()) {
      history.children.push_back(std::move(each));
    }
  }
  if (!history.children.empty()) put_setting(kept, {"replacement_history"}, std::move(history));
  return kept;
}

// Null for a subagent's conversation, and for a fork, whose beginning lies in another file.
protocol::ValueTree codex_session(const protocol::ValueTree& entry,
                                  const TranscriptTransfer& transfer) {
  const protocol::ValueTree& about = entry["payload"];
  if (entry["type"].text != "session_meta" || !about["history_base"].is_null() ||
      about["source"].kind != protocol::ValueTree::Kind::Text) {
    return {};
  }
  protocol::ValueTree kept = words_of(
      about, {"timestamp", "originator", "cli_version", "source", "thread_source", "history_mode"});
  put_setting(kept, {"id"}, text_value(transfer.id));
  put_setting(kept, {"session_id"}, text_value(transfer.id));
  put_setting(kept, {"cwd"}, text_value(transfer.folder));
  return kept;
}

protocol::ValueTree codex_note() {
  protocol::ValueTree part;
  put_setting(part, {"type"}, text_value("input_text"));
  put_setting(part, {"text"}, text_value(kSandboxedTurnsNote));
  protocol::ValueTree message;
  put_setting(message, {"type"}, text_value("message"));
  put_setting(message, {"role"}, text_value("developer"));
  put_setting(message, {"content"}, {protocol::ValueTree::Kind::List, "", "", {part}});
  return message;
}

}  // namespace

std::string codex_entries_for_host(const TranscriptTransfer& transfer) {
  std::optional<std::uint64_t> ordinal = next_ordinal(transfer.target);
  std::string entries;
  const auto add = [&](const protocol::ValueTree& original, protocol::ValueTree payload) {
    if (payload.is_null()) return;
    protocol::ValueTree entry = words_of(original, {"timestamp"});
    number_entry(entry, ordinal);
    put_setting(entry, {"type"}, original["type"]);
    put_setting(entry, {"payload"}, std::move(payload));
    entries += entry_line(std::move(entry));
  };
  if (transfer.target.empty()) {
    const protocol::ValueTree first =
        parse_entry(transfer.source.substr(0, transfer.source.find('\n')));
    if (!first["ordinal"].is_null()) ordinal = 0;
    add(first, codex_session(first, transfer));
    if (entries.empty()) return {};
  }
  bool has_note = false;
  for (const std::string_view line : split(transfer.source.substr(transfer.offset), '\n')) {
    const protocol::ValueTree entry = parse_entry(line);
    const std::string& type = entry["type"].text;
    if (type == "event_msg") add(entry, codex_event(entry["payload"], transfer.id));
    if (type == "compacted") add(entry, codex_compaction(entry["payload"]));
    if (type != "response_item") continue;
    if (!std::exchange(has_note, true)) add(entry, codex_note());
    add(entry, codex_model_item(entry["payload"]));
  }
  return entries;
}

}  // namespace corral::agent
