#include "base/children.h"
#include "base/error.h"
#include "base/path.h"
#include "sandbox/linux/helpers/engine/parts.h"

int main(int count, char** words) {
  namespace engine = corral::sandbox::engine;
  corral::exit_with([all = std::vector<std::string>(words, words + count)]() -> int {
    if (corral::name_of(all.at(0)) == corral::name_of(engine::kRuntimeLink))
      engine::act_as_runtime(all);
    if (all.size() == 4 && all[1] == "serve") engine::serve(all[2], all[3]);
    throw corral::Error("corral-engine is for corral to start");
  });
}
