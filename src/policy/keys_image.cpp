#include "policy/keys_image.h"

#include <array>

#include "base/letters.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/suggest.h"

namespace corral::policy {
namespace {

constexpr std::size_t kLongestReference = 512;
constexpr auto kPathTransports =
    std::to_array<std::string_view>({"docker-archive:", "oci-archive:", "oci:"});
constexpr auto kStoreTransports =
    std::to_array<std::string_view>({"containers-storage:", "docker-daemon:"});

void check_image_name(std::string_view name, const Origin& origin) {
  const std::string_view last = name_of(name.substr(0, name.find('@')));
  const std::string_view untagged = last.substr(0, last.find(':'));
  if (name.size() <= kLongestReference && is_word_with(name, "._-/:@") && !untagged.empty() &&
      is_alphanumeric(name.front()) && name.find("//") == std::string_view::npos &&
      name.find(":/") == std::string_view::npos && lowercase(untagged) == untagged) {
    return;
  }
  throw error_at(origin, in_quotes(name) + " is not the name of an image",
                 {{"from a registry", "node:22, or ghcr.io/acme/tools@sha256:..."},
                  {"from a file", "./image.tar"},
                  {"from podman or Docker", "containers-storage:NAME, or docker-daemon:NAME"}});
}

std::string with_tag(const std::string& name) {
  return name_of(name).find_first_of(":@") == std::string_view::npos ? name + ":latest" : name;
}

std::string image_source(std::string_view text, const Origin& origin, const Folders& folders) {
  if (text == kDevContainer) return std::string(text);
  const auto as_path = [&](std::string_view named) {
    std::string path = expand_path(named, origin, folders);
    if (path.find(':') == std::string::npos) return path;
    throw error_at(origin, "an image's path cannot hold a colon", {{"fix", "rename " + path}});
  };
  for (const std::string_view transport : kPathTransports) {
    if (text.starts_with(transport)) return as_path(text.substr(transport.size()));
  }
  if (text.find_first_of("/.~") == 0 || text.ends_with(".tar") || text.ends_with(".tar.gz") ||
      text.ends_with(".tgz")) {
    return as_path(text);
  }
  for (const std::string_view transport : kStoreTransports) {
    if (!text.starts_with(transport)) continue;
    check_image_name(text.substr(transport.size()), origin);
    return std::string(transport) + with_tag(std::string(text.substr(transport.size())));
  }
  // podman's name for what it has built.
  if (text.starts_with("localhost/"))
    return image_source(std::string(kStoreTransports.front()).append(text), origin, folders);
  return registry_reference(text, origin);
}

}  // namespace

std::string registry_reference(std::string_view text, const Origin& origin) {
  if (text.starts_with(kRegistryTransport)) text.remove_prefix(kRegistryTransport.size());
  check_image_name(text, origin);
  std::string name(text);
  const std::size_t slash = name.find('/');
  if (slash == std::string::npos || name.find_first_of(".:") > slash) name = "docker.io/" + name;
  if (parent_of(name) == "docker.io") name.insert(name.find('/'), "/library");
  // skopeo takes no tag beside a digest, and the digest decides.
  const std::size_t tag = name.find(':', name.find('/'));
  const std::size_t digest = name.find('@');
  if (digest != std::string::npos && tag < digest) name.erase(tag, digest - tag);
  return std::string(kRegistryTransport) + with_tag(name);
}

std::string_view registry_of(std::string_view reference) {
  reference.remove_prefix(kRegistryTransport.size());
  return reference.substr(0, reference.find('/'));
}

void read_image(const YamlNode& entry, const Folders& folders, Layer& layer) {
  layer.image = {image_source(trim(entry.text()), entry.origin, folders), entry.origin};
}

}  // namespace corral::policy
