#include "policy/key_values.h"
#include "policy/keys.h"
#include "policy/units.h"

namespace corral::policy {

void read_packages(const YamlNode& entry, const Folders& /*folders*/, Layer& layer) {
  entry.check_keys({"scripts", "min_age"});
  if (const YamlNode* scripts = entry.find("scripts")) {
    layer.packages.scripts = {scripts->truth(), scripts->origin};
  }
  const YamlNode* age = entry.find("min_age");
  if (age == nullptr) return;
  if (age->is("0") || age->is("off") || age->is("false")) {
    layer.packages.min_age = {{}, age->origin};
    return;
  }
  // Seconds, as elsewhere, would quietly hold nothing back.
  if (age->text().find_first_not_of("0123456789. ") == std::string::npos) {
    throw error_at(age->origin, "min_age is a time, and " + in_quotes(age->text()) + " has no unit",
                   {{"for days", "min_age: " + age->text() + "d"}});
  }
  layer.packages.min_age = {
      std::chrono::ceil<std::chrono::seconds>(parse_duration(age->text(), age->origin)),
      age->origin};
}

void merge_packages(Layer& all, const Layer& later) {
  replace_if_set(all.packages.scripts, later.packages.scripts);
  replace_if_set(all.packages.min_age, later.packages.min_age);
}

void find_package_widenings(OverlayComparison& comparison) {
  const PackagePolicy& own = comparison.layer.packages;
  const PackagePolicy& below = comparison.below.packages;
  if (own.scripts && own.scripts->value && below.scripts && !below.scripts->value) {
    comparison.add("turns install scripts back on", own.scripts->origin);
  }
  if (own.min_age && below.min_age && own.min_age->value < below.min_age->value) {
    comparison.add("lowers the age that packages must have", own.min_age->origin);
  }
}

}  // namespace corral::policy
