#pragma once

// For each agent, the settings by which it is sent to another endpoint than its maker's.

#include <optional>
#include <string>

#include "agent/endpoints/pairing.h"

namespace corral::agent {

// `named` is the file that a policy puts in place of the user's main settings.
using NamedSettings = std::optional<policy::Setting<std::string>>;

void pair_claude(Pairing& pairing, const NamedSettings& named);
void pair_codex(Pairing& pairing, const NamedSettings& named);
void pair_opencode(Pairing& pairing, const NamedSettings& named);
void pair_gemini(Pairing& pairing, const NamedSettings& named);
void pair_aider(Pairing& pairing, const NamedSettings& named);
void pair_copilot(Pairing& pairing, const NamedSettings& named);
void pair_cursor(Pairing& pairing, const NamedSettings& named);
void pair_ollama(Pairing& pairing, const NamedSettings& named);

// Binds each key that is still unbound to the base URL that its maker's libraries read beside it.
void pair_by_convention(Pairing& pairing);

}  // namespace corral::agent
