#include <fmt/format.h>

#include "base/text.h"
#include "policy/key_values.h"
#include "policy/keys.h"
#include "policy/units.h"

namespace corral::policy {
namespace {

std::chrono::milliseconds parse_cpu_time(std::string_view text, const Origin& origin) {
  if (text.find_first_not_of("0123456789. ") == std::string_view::npos) {
    throw error_at(origin, fmt::format("cpu is a time, and {} has no unit", in_quotes(text)),
                   {{"for CPU time", fmt::format("cpu: {}s", text)},
                    {"for a number of cores", fmt::format("cpus: {}", text)}});
  }
  return parse_duration(text, origin);
}

void parse_limit(const YamlNode& entry, std::chrono::milliseconds& time) {
  time = (entry.key == "cpu" ? parse_cpu_time : parse_duration)(entry.text(), entry.origin);
}

void parse_limit(const YamlNode& entry, std::uint32_t& count) {
  count = parse_count(entry.text(), entry.origin);
}

void parse_limit(const YamlNode& entry, std::uint64_t& size) {
  const bool is_off = entry.key == "disk_reserve" && trim(entry.text()) == "0";
  size = is_off ? 0 : parse_size(entry.text(), entry.origin);
}

}  // namespace

void read_limit(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  for_each_limit([&](std::string_view key, auto member) {
    if (key != entry.key) return;
    auto& limit = layer.resources.*member;
    if (limit && entry.origin.layer != Origin::Layer::Flag) {
      throw error_at(
          entry.origin, "repeated key " + in_quotes(entry.key),
          {{"fix", fmt::format("keep this one or the one on line {}", limit->origin.line)}});
    }
    limit = {{}, entry.origin};
    parse_limit(entry, limit->value);
  });
}

void read_resources(const YamlNode& entry, const Folders& folders, Layer& layer) {
  Names limits;
  for_each_limit([&](std::string_view key, auto /*member*/) { limits.push_back(key); });
  entry.check_keys(limits);
  for (const YamlNode& limit : entry.entries()) read_limit(limit, folders, layer);
}

void merge_resources(Layer& all, const Layer& later) {
  for_each_limit([&](std::string_view /*key*/, auto limit) {
    replace_if_set(all.resources.*limit, later.resources.*limit);
  });
}

void find_resource_widenings(OverlayComparison& comparison) {
  // Here the smaller figure is the wider one.
  const auto& reserve = comparison.layer.resources.disk_reserve;
  const auto& reserve_below = comparison.below.resources.disk_reserve;
  if (reserve && reserve->value < (reserve_below ? reserve_below->value : kMostReservedBytes)) {
    comparison.add("lowers disk_reserve", reserve->origin);
  }
  for_each_limit([&](std::string_view key, auto member) {
    const auto& limit = comparison.layer.resources.*member;
    const auto& earlier = comparison.below.resources.*member;
    if (key != "disk_reserve" && limit && earlier && limit->value > earlier->value) {
      comparison.add(fmt::format("raises {} ({})", key, earlier->origin.text()), limit->origin);
    }
  });
}

}  // namespace corral::policy
