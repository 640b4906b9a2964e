#include "sandbox/linux/image/manifest.h"

#include "base/error.h"
#include "base/json.h"
#include "base/numbers.h"
#include "host/image_facts.h"

namespace corral::sandbox {
namespace {

constexpr std::size_t kMostImageVariableBytes = 64 << 10;

Json parse_image_json(std::string_view text, const std::string& what) {
  std::optional<Json> parsed = Json::parse(text);
  if (!parsed || !parsed->is_object()) throw Error("its " + what + " is not a JSON object");
  return std::move(*parsed);
}

std::string blob_named_by(const Json& descriptor) {
  const std::string digest = descriptor["digest"].text().value_or("");
  if (!host::is_image_digest(digest)) throw Error("its manifest names a part by no SHA-256 digest");
  return digest.substr(digest.find(':') + 1);
}

}  // namespace

ImageManifest read_image_manifest(std::string_view text) {
  const Json manifest = parse_image_json(text, "manifest");
  ImageManifest parts{blob_named_by(manifest["config"])};
  for (const Json& layer : manifest["layers"].items()) parts.layers.push_back(blob_named_by(layer));
  if (parts.layers.size() > kMostImageLayers)
    throw Error("it has more than " + count_of(kMostImageLayers, "layer"));
  return parts;
}

ImageConfig read_image_config(std::string_view text) {
  const Json whole = parse_image_json(text, "config");
  ImageConfig config{whole["os"].text().value_or("") + "/" +
                     whole["architecture"].text().value_or("")};
  for (const Json& item : whole["config"]["Env"].items()) {
    const std::string variable = item.text().value_or("");
    const std::size_t sign = variable.find('=');
    if (sign == 0 || sign == std::string::npos || variable.find('\0') != std::string::npos)
      throw Error("its config has a variable that is not NAME=VALUE");
    config.environment.append(variable).push_back('\0');
  }
  if (config.environment.size() > kMostImageVariableBytes)
    throw Error("its variables take more than 64KB");
  return config;
}

}  // namespace corral::sandbox
