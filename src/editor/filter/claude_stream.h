#pragma once

#include <string>

#include "editor/filter/filter.h"
#include "editor/filter/ide_tools.h"

namespace corral::editor {

// Claude Code's stream-json, between it and its VS Code extension. The extension's hooks save and
// examine the files that the agent names, and its MCP servers can run code in a notebook.
class ClaudeStream final : public Filter {
 public:
  explicit ClaudeStream(Supervisor& supervisor) : supervisor_(supervisor), tools_(supervisor) {}

  Verdict from_agent(const Json& message) override;
  Verdict from_editor(const Json& message) override;

 private:
  Verdict vet_control(const std::string& id, Json request);
  Verdict vet_hook(const std::string& id, const Json& request);
  Verdict vet_mcp(const std::string& id, const Json& request);

  Supervisor& supervisor_;
  IdeTools tools_;
};

}  // namespace corral::editor
