#include "policy/compose.h"
#include "policy/key.h"

namespace corral::policy {

Layer merge_layers(std::span<const Layer> layers) {
  Layer all;
  for (const char* name :
       {"HOME", "PATH", "TERM", "COLORTERM", "LANG", "LC_*", "TZ", "USER", "SHELL"}) {
    all.env.pass.push_back({name});
  }
  for (const Layer& later : layers) {
    for (const PolicyKey& key : key_table()) key.value.merge(all, later);
    for (const auto& [name, text] : later.written) all.written[name] = text;
    all.remarks.insert(all.remarks.end(), later.remarks.begin(), later.remarks.end());
  }
  return all;
}

}  // namespace corral::policy
