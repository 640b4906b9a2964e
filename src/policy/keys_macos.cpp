#include "policy/keys_macos.h"

#include <string>

#include "base/text.h"

namespace corral::policy {

void read_local_ports(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  if (entry.is("false") || entry.is("no") || entry.is("off") || entry.is("none")) return;
  if (entry.kind == YamlNode::Kind::Map && entry.children.empty()) return;
  for (const YamlNode& item : entry.items()) {
    const std::string_view text = trim(item.text());
    if (item.is("all") || text == "*") {
      layer.local_ports.push_back({kEveryPort, item.origin});
    } else if (text.find_first_not_of("0123456789") == std::string_view::npos) {
      layer.local_ports.push_back({parse_port(text, item.origin), item.origin});
    } else {
      throw error_at(item.origin, in_quotes(text) + " is not a port",
                     {{"name each port", "local_ports: [3000, 8080]"},
                      {"or open every one", "local_ports: all"}});
    }
  }
}

void read_macos_services(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  for (const YamlNode& item : entry.items()) {
    const std::size_t index = item.choice({kMacosServices.begin(), kMacosServices.end()});
    layer.macos_services.push_back({std::string(kMacosServices.at(index)), item.origin});
  }
}

std::string port_in_words(std::uint16_t port) {
  return port == kEveryPort ? "every port" : "port " + std::to_string(port);
}

}  // namespace corral::policy
