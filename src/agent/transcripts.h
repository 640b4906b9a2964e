#pragma once

// Conversations as Claude Code and Codex store them: a JSON value on each line.
//
// A transcript also holds what its agent restores on resuming: permission modes, folders, system
// prompts and scheduled tasks. So one that a sandbox wrote is never copied to the host. New
// entries are built from its messages alone.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/confined.h"

namespace corral::agent {

enum class TranscriptFormat { Claude, Codex };

struct TranscriptTransfer {
  std::string_view source;  // whole lines
  std::size_t offset = 0;   // those before it have crossed already
  std::string_view target;  // what the result will be added to
  std::string id;
  std::string folder;  // in which the conversation took place

  auto fields() { return std::tie(source, offset, target, id, folder); }
};

// Empty if there is nothing to add, or it is no conversation that can stand alone.
std::string entries_for_host(TranscriptFormat format, const TranscriptTransfer& transfer);
inline constexpr Confined kEntriesForHost{"transcript", WorkerKind::Guard, entries_for_host};

// Every entry, less the credentials that the host's agent came across.
std::string entries_for_sandbox(const TranscriptTransfer& transfer);

struct TranscriptHead {
  std::string folder;
  std::string base;  // the id of the conversation that holds its beginning, if another does

  auto fields() { return std::tie(folder, base); }
};

TranscriptHead read_transcript_head(std::string_view text);
inline constexpr Confined kReadTranscriptHead{"head", WorkerKind::Project, read_transcript_head};

}  // namespace corral::agent
