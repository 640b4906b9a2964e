#pragma once

#include <optional>
#include <string>

#include "editor/filter/filter.h"

namespace corral::editor {

// Version 1 of the Agent Client Protocol, less all that has the editor read, write or run anything.
// corral-acp answers the requests for files and terminals inside, so none is due here.
class AcpFilter final : public Filter {
 public:
  explicit AcpFilter(Supervisor& supervisor) : supervisor_(supervisor) {}

  Verdict from_agent(const Json& message) override;
  Verdict from_editor(const Json& message) override;

 private:
  [[nodiscard]] Json vet_tool_call(Json call) const;
  [[nodiscard]] std::optional<std::string> unseen_folder(const Json& params) const;
  [[nodiscard]] Json vet_servers(const Json& servers) const;
  [[nodiscard]] Json vet_prompt(const Json& prompt) const;

  Supervisor& supervisor_;
};

}  // namespace corral::editor
