// corral-acp SEARCH_PATH AGENT [ARGUMENT...], as the command of `corral acp`.

#include "base/children.h"
#include "base/error.h"
#include "editor/inside/host.h"
#include "sandbox/execute.h"

int main(int count, char** words) {
  corral::exit_with([&] {
    if (count < 3) throw corral::Error("corral-acp is a part of corral, which starts it");
    const std::string search_path = words[1];
    return corral::editor::host_agent(
        {words + 2, words + count}, [&](const auto& command, const auto& environment) {
          const auto own = environment.find("PATH");
          const bool is_agent = command.front() == words[2] || own == environment.end();
          corral::sandbox::execute({command, environment, is_agent ? search_path : own->second});
        });
  });
}
