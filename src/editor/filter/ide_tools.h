#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "editor/filter/filter.h"

namespace corral::editor {

// The MCP server that an editor offers Claude Code, less all but selections, diagnostics and diffs
// for the project's files.
class IdeTools final : public Filter {
 public:
  static constexpr std::size_t kMaxWaiting = 64;
  static constexpr std::size_t kMaxOpenDiffs = 64;

  explicit IdeTools(Supervisor& supervisor) : supervisor_(supervisor) {}

  Verdict from_agent(const Json& message) override;
  Verdict from_editor(const Json& message) override;

 private:
  struct Request {
    std::string name;  // the method's, or the tool's
    Json params;
    std::string path;
    std::string refusal;
  };

  struct Waiting {
    Json id;  // the agent's
    std::string name;
  };

  Verdict cancel(const Json& id);
  Request vet_request(const std::string& method, const Json& params);
  Request vet_tool(const std::string& name, const Json& arguments);
  Request vet_diff(const Json& arguments);
  [[nodiscard]] Json vet_result(const std::string& name, const Json& result) const;
  [[nodiscard]] Json vet_diagnostics(const Json& result) const;
  [[nodiscard]] Json vet_notification(const std::string& method, const Json& params) const;

  Supervisor& supervisor_;
  // The editor gets ids of the filter's own. With one id for two requests, an agent could have
  // the answer to one judged as the other's.
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Waiting> waiting_;
  std::set<std::string> diffs_;  // the tabs that the agent has opened
};

}  // namespace corral::editor
