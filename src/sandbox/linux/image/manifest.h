#pragma once

// What corral-image reads of an image's manifest and config. Both throw Error.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace corral::sandbox {

inline constexpr std::size_t kMostImageLayers = 256;
inline constexpr std::size_t kMostImageJsonBytes = 4 << 20;

// Each is 64 hexadecimal digits.
struct ImageManifest {
  std::string config;
  std::vector<std::string> layers;
};

struct ImageConfig {
  std::string platform;     // "linux/amd64"
  std::string environment;  // NAME=VALUE, each ended by a NUL
};

ImageManifest read_image_manifest(std::string_view text);
ImageConfig read_image_config(std::string_view text);

}  // namespace corral::sandbox
