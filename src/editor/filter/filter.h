#pragma once

#include "base/json.h"
#include "editor/filter/supervisor.h"
#include "editor/peer.h"

namespace corral::editor {

// What becomes of one message. Either part may be null. Both are written afresh from the parsed
// value, so the other side cannot read the bytes in another way than the filter did.
struct Verdict {
  Json onward;
  Json back;
};

// One protocol's allow-list. Each message is an object.
class Filter {
 public:
  virtual ~Filter() = default;
  virtual Verdict from_agent(const Json& message) = 0;
  virtual Verdict from_editor(const Json& message) = 0;
};

// Until the agent has ended, or either side of a WebSocket. Throws at a message past the limit.
void relay(Peer& editor, Peer& agent, Filter& filter, const Supervisor& supervisor,
           bool ends_with_editor);

}  // namespace corral::editor
