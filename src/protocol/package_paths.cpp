#include "protocol/package_paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/path.h"
#include "base/text.h"
#include "protocol/encoding.h"

namespace corral::protocol {
namespace {

constexpr std::string_view kPackagePathLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._~@/+!-:";

bool drop_ending(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

std::optional<PackageVersion> parted_at(std::string_view text, std::size_t at,
                                        std::size_t gap = 1) {
  if (at == std::string_view::npos || at == 0 || at + gap >= text.size()) return std::nullopt;
  return PackageVersion{std::string(text.substr(0, at)), std::string(text.substr(at + gap))};
}

// NAME-VERSION-TAGS.whl and NAME_VERSION_ARCHITECTURE.deb.
std::optional<PackageVersion> first_two_parts(std::string_view file, char separator) {
  const std::vector<std::string_view> parts = split(file, separator);
  if (parts.size() < 3) return std::nullopt;
  return PackageVersion{std::string(parts[0]), std::string(parts[1])};
}

// /crates/NAME/VERSION/download or /crates/NAME/NAME-VERSION.crate
std::optional<PackageVersion> crate_at(std::string_view path) {
  std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() == 4 && parts[3] == "download") {
    return PackageVersion{std::string(parts[1]), std::string(parts[2])};
  }
  if (parts.size() != 3 || !drop_ending(parts[2], ".crate")) return std::nullopt;
  return parted_at(parts[2], parts[1].size());
}

std::optional<PackageVersion> go_module_at(std::string_view path) {
  constexpr std::string_view kVersions = "/@v/";
  path.remove_prefix(1);
  if (!drop_ending(path, ".zip")) return std::nullopt;
  return parted_at(path, path.find(kVersions), kVersions.size());
}

// /maven2/GROUP/AS/FOLDERS/ARTIFACT/VERSION/FILE.jar
std::optional<PackageVersion> maven_artifact_at(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() < 5 || !path.ends_with(".jar")) return std::nullopt;
  const std::vector<std::string> group(parts.begin() + 1, parts.end() - 3);
  return PackageVersion{fmt::format("{}:{}", join(group, "."), parts.end()[-3]),
                        std::string(parts.end()[-2])};
}

std::optional<PackageVersion> debian_package_at(std::string_view path) {
  return path.ends_with(".deb") ? first_two_parts(name_of(path), '_') : std::nullopt;
}

struct PackageSource {
  std::string_view host;  // and its subdomains
  std::string_view ecosystem;
  std::optional<PackageVersion> (*read)(std::string_view path);
};

constexpr auto kPackageSources = std::to_array<PackageSource>({
    {kNpmHosts[0], "npm", npm_tarball_at},
    {kNpmHosts[1], "npm", npm_tarball_at},
    {kNpmHosts[2], "npm", npm_tarball_at},
    {kPypiFileHost, "pypi", python_file_at},
    {"static.crates.io", "crates", crate_at},
    {"proxy.golang.org", "go", go_module_at},
    {"repo.maven.apache.org", "maven", maven_artifact_at},
    {"repo1.maven.org", "maven", maven_artifact_at},
    {"debian.org", "apt", debian_package_at},
    {"ubuntu.com", "apt", debian_package_at},
});

}  // namespace

bool is_npm_host(std::string_view host) {
  return std::ranges::count(kNpmHosts, host) > 0;
}

bool dates_its_packages(std::string_view host) {
  return is_npm_host(host) || host == kPypiIndexHost || host == kPypiFileHost;
}

std::optional<std::string> plain_package_path(std::string_view path) {
  std::optional<std::string> plain = percent_decode(path);
  if (!plain || !plain->starts_with('/') ||
      plain->find_first_not_of(kPackagePathLetters) != std::string::npos ||
      plain->find("//") != std::string::npos) {
    return std::nullopt;
  }
  for (const std::string_view part : split(*plain, '/')) {
    if (part == "." || part == "..") return std::nullopt;
  }
  return plain;
}

std::optional<std::string> npm_package_at(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.empty() || parts[0] == "-" || parts.size() != (parts[0].starts_with('@') ? 2 : 1)) {
    return std::nullopt;
  }
  drop_ending(path, "/");
  return std::string(path.substr(1));
}

// /NAME/-/NAME-VERSION.tgz, where the file's name may leave out the scope.
std::optional<PackageVersion> npm_tarball_at(std::string_view path) {
  constexpr std::string_view kFiles = "/-/";
  const std::size_t at = path.find(kFiles);
  if (at == std::string_view::npos || !drop_ending(path, ".tgz")) return std::nullopt;
  const std::optional<std::string> name = npm_package_at(path.substr(0, at));
  if (!name) return std::nullopt;
  const std::string_view file = path.substr(at + kFiles.size());
  for (const std::string& stem : {*name + "-", std::string(name_of(*name)) + "-"}) {
    if (file.starts_with(stem) && file.size() > stem.size()) {
      return PackageVersion{*name, std::string(file.substr(stem.size()))};
    }
  }
  return std::nullopt;
}

std::optional<PackageVersion> python_file_at(std::string_view path) {
  std::string_view file = name_of(path);
  if (file.ends_with(".whl")) return first_two_parts(file, '-');
  for (const std::string_view ending : {".tar.gz", ".zip", ".tar.bz2"}) {
    if (drop_ending(file, ending)) return parted_at(file, file.rfind('-'));
  }
  return std::nullopt;
}

std::optional<std::string> package_fetched(std::string_view host, std::string_view path) {
  for (const PackageSource& source : kPackageSources) {
    std::string_view labels = host;
    if (!drop_ending(labels, source.host) || !(labels.empty() || labels.ends_with('.'))) continue;
    const std::optional<std::string> plain = plain_package_path(path);
    const std::optional<PackageVersion> found = plain ? source.read(*plain) : std::nullopt;
    if (found) return fmt::format("{}:{}@{}", source.ecosystem, found->name, found->version);
  }
  return std::nullopt;
}

}  // namespace corral::protocol
