#pragma once

// Which package a registry's path names.

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace corral::protocol {

inline constexpr auto kNpmHosts = std::to_array<std::string_view>(
    {"registry.npmjs.org", "registry.npmjs.com", "registry.yarnpkg.com"});
inline constexpr std::string_view kPypiIndexHost = "pypi.org";
inline constexpr std::string_view kPypiFileHost = "files.pythonhosted.org";

bool is_npm_host(std::string_view host);

// Whether the gateway can tell the age of this host's packages.
bool dates_its_packages(std::string_view host);

struct PackageVersion {
  std::string name;
  std::string version;
};

// Decoded, if it is spelt as package managers do and every server must read it the same way.
std::optional<std::string> plain_package_path(std::string_view path);

// These take a plain path.
std::optional<std::string> npm_package_at(std::string_view path);  // its list of versions
std::optional<PackageVersion> npm_tarball_at(std::string_view path);
std::optional<PackageVersion> python_file_at(std::string_view path);

// "npm:left-pad@1.3.0", if the path is a package's archive on a registry of the presets.
std::optional<std::string> package_fetched(std::string_view host, std::string_view path);

}  // namespace corral::protocol
