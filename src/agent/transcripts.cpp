#include "agent/transcripts.h"

#include <algorithm>

#include "agent/settings_formats.h"
#include "agent/settings_tree.h"
#include "agent/text_masking.h"
#include "agent/transcript_parts.h"
#include "base/letters.h"
#include "base/numbers.h"
#include "base/text.h"

namespace corral::agent {
namespace {

void remove_controls(std::string& text) {
  std::string plain;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    // In UTF-8 the second set of them is C2 80 to C2 9F.
    if (byte >= 0x80 && byte < 0xa0 && plain.ends_with('\xc2')) {
      plain.pop_back();
    } else if ((byte >= ' ' && byte != 0x7f) || letter == '\n' || letter == '\t') {
      plain += letter;
    }
  }
  text = std::move(plain);
}

void remove_controls(protocol::ValueTree& value) {
  remove_controls(value.key);
  remove_controls(value.text);
  for (protocol::ValueTree& child : value.children) remove_controls(child);
}

void mask_texts(protocol::ValueTree& value, MaskedNames& names) {
  if (value.kind == protocol::ValueTree::Kind::Text) mask_prose(value.text, names);
  for (protocol::ValueTree& child : value.children) mask_texts(child, names);
}

}  // namespace

protocol::ValueTree parse_entry(std::string_view line) {
  if (!line.starts_with('{') || !trim(line).ends_with('}')) return {};
  try {
    return parse_json_settings(line, {});
  } catch (const Error&) {
    return {};
  }
}

std::string entry_line(protocol::ValueTree entry) {
  remove_controls(entry);
  return write_json_settings(entry, false) + "\n";
}

protocol::ValueTree text_value(std::string_view text) {
  return {protocol::ValueTree::Kind::Text, std::string(text)};
}

protocol::ValueTree scalars_of(const protocol::ValueTree& object, const policy::Names& names) {
  protocol::ValueTree kept{protocol::ValueTree::Kind::Object};
  for (const std::string_view name : names) {
    const protocol::ValueTree& member = object[name];
    if (member.kind == protocol::ValueTree::Kind::Text ||
        member.kind == protocol::ValueTree::Kind::Word) {
      kept.children.push_back(member);
    }
  }
  return kept;
}

protocol::ValueTree words_of(const protocol::ValueTree& object, const policy::Names& names) {
  constexpr std::size_t kLongestWord = 128;
  protocol::ValueTree kept = scalars_of(object, names);
  std::erase_if(kept.children, [](const protocol::ValueTree& member) {
    return member.text.size() > kLongestWord || !is_word_with(member.text, "_-:.") ||
           member.text.starts_with('.');
  });
  return kept;
}

std::optional<std::uint64_t> next_ordinal(std::string_view transcript) {
  transcript = trim(transcript);
  const protocol::ValueTree last = parse_entry(transcript.substr(transcript.rfind('\n') + 1));
  const auto ordinal = number_at_start<std::uint64_t>(last["ordinal"].text);
  return ordinal ? std::optional(*ordinal + 1) : std::nullopt;
}

void number_entry(protocol::ValueTree& entry, std::optional<std::uint64_t>& ordinal) {
  if (!ordinal) return;
  put_setting(entry, {"ordinal"}, {protocol::ValueTree::Kind::Word, std::to_string((*ordinal)++)});
}

std::string entries_for_host(TranscriptFormat format, const TranscriptTransfer& transfer) {
  return format == TranscriptFormat::Claude ? claude_entries_for_host(transfer)
                                            : codex_entries_for_host(transfer);
}

std::string entries_for_sandbox(const TranscriptTransfer& transfer) {
  std::optional<std::uint64_t> ordinal = next_ordinal(transfer.target);
  std::string entries;
  for (const std::string_view line : split(transfer.source.substr(transfer.offset), '\n')) {
    protocol::ValueTree entry = parse_entry(line);
    if (entry.is_null()) continue;
    MaskedNames names;
    mask_texts(entry, names);
    number_entry(entry, ordinal);
    // A fork finds its beginning by a position in bytes, so what need not change does not.
    entries += names.empty() && !ordinal ? std::string(line) : write_json_settings(entry, false);
    entries += '\n';
  }
  return entries;
}

TranscriptHead read_transcript_head(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const protocol::ValueTree entry = parse_entry(line);
    const protocol::ValueTree& about =
        entry["type"].text == "session_meta" ? entry["payload"] : entry;
    if (!about["cwd"].is_null())
      return {about["cwd"].text, about["history_base"]["thread_id"].text};
  }
  return {};
}

}  // namespace corral::agent
