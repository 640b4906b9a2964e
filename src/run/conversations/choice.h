#pragma once

// Which conversations there are, and which of the host's a command asks for.

#include <cstddef>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "agent/agent_home.h"
#include "agent/transcripts.h"
#include "base/fd.h"
#include "plan/plan.h"
#include "workspace/review/stage/review.h"

namespace corral::run {

struct Conversation {
  std::string path;  // from the home, on both sides
  std::string id;
};

// The folder of them all, from the home.
std::string conversations_folder(agent::TranscriptFormat format);

// Invalid if it is not there. The second follows no link, as it looks in a sandbox's home.
Fd open_conversations(const std::string& path);
Fd open_conversations(const Fd& home, agent::TranscriptFormat format);

// Those in `root`, which is that folder on one side. It follows no link, and takes only names that
// the agent would give. For Claude Code, only those in the folders whose paths start with `prefix`.
std::vector<Conversation> list_conversations(agent::TranscriptFormat format, const Fd& root,
                                             const std::string& prefix);

// Of this project only: the one that is named, or the latest, or for a picker the 20 latest.
std::vector<Conversation> wanted_conversations(agent::TranscriptFormat format,
                                               const plan::Plan& plan,
                                               const agent::AgentHome& home);

// The review whose private home has the conversation that the command asks for, if that is neither
// in the project's own home nor on the host in a later state.
std::optional<workspace::Review> review_with_wanted_conversation(agent::TranscriptFormat format,
                                                                 const plan::Plan& plan,
                                                                 const agent::AgentHome& home);

}  // namespace corral::run
