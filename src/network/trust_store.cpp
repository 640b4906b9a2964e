#include "network/trust_store.h"

#include <fmt/format.h>
#include <unistd.h>

#include <span>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "network/dialer/host_paths.h"
#include "protocol/certificate_files.h"

namespace corral::network {
namespace {

constexpr std::size_t kMaxBundleBytes = 8 << 20;

// Debian, Arch and NixOS, two of Fedora's, SUSE, then Alpine and macOS.
constexpr std::array kSystemBundles = {"/etc/ssl/certs/ca-certificates.crt",
                                       "/etc/pki/tls/certs/ca-bundle.crt",
                                       "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                       "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
constexpr std::array kSystemJavaStores = {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};

std::string first_that_exists(std::span<const char* const> paths) {
  for (const char* path : paths) {
    if (std::string real = real_path_of(path); !real.empty()) return real;
  }
  return {};
}

std::set<std::string> own_bundles(const host::Environment& host) {
  std::set<std::string> paths;
  for (const std::string_view name : policy::kCaBundleVariables) {
    const auto variable = host.find(std::string(name));
    if (variable != host.end()) paths.insert(real_path_of(variable->second));
  }
  paths.erase("");
  if (!paths.empty()) paths.erase(first_that_exists(kSystemBundles));
  return paths;
}

// A JDK that did not come from the distribution has a store of its own.
bool java_ignores(const std::string& system_store, const host::Environment& host) {
  std::vector<std::string> homes;
  if (const auto home = host.find("JAVA_HOME"); home != host.end()) homes.push_back(home->second);
  if (const auto path = host.find("PATH"); path != host.end()) {
    const std::string java = real_path_of(find_program("java", path->second));
    if (!java.empty()) homes.emplace_back(parent_of(parent_of(java)));
  }
  return std::ranges::any_of(homes, [&](const std::string& home) {
    return system_store.empty() || real_path_of(home + "/lib/security/cacerts") != system_store;
  });
}

void provide_java_store(const std::vector<std::string>& roots, const host::Environment& host,
                        const host::Environment& passed, plan::Provisions& provisions) {
  const std::string system_store = first_that_exists(kSystemJavaStores);
  std::string path = system_store;
  if (java_ignores(system_store, host)) {
    // Only where it is needed, as Java announces this variable at every start.
    path = plan::kJavaTrustStorePath;
    const std::string name = "JAVA_TOOL_OPTIONS";
    if (passed.contains(name)) provisions.environment.emplace(name, passed.at(name));
    std::string& options = provisions.environment[name];
    options += fmt::format("{}-Djavax.net.ssl.trustStore={}", options.empty() ? "" : " ", path);
  }
  if (!path.empty()) provisions.files[path] = protocol::write_java_trust_store(roots);
}

}  // namespace

bool has_own_roots(const host::Environment& host) {
  return !own_bundles(host).empty();
}

host::Environment without_writable_roots(host::Environment host, const WritablePaths& writable) {
  std::erase_if(host, [&](const auto& variable) {
    if (std::ranges::count(policy::kCaBundleVariables, variable.first) == 0) return false;
    // The second is for a relative path.
    return !writable.mentioned_in(variable.second).empty() ||
           !writable.mentioned_in(real_path_of(variable.second)).empty();
  });
  return host;
}

std::vector<std::string> read_roots(const host::Environment& host) {
  std::set<std::string> paths = own_bundles(host);
  paths.insert(first_that_exists(kSystemBundles));
  paths.erase("");
  std::vector<std::string> roots;
  for (const std::string& path : paths) {
    const std::optional<std::string> text = read_file(path, kMaxBundleBytes);
    if (!text) throw_errno("read the certificates in", path);
    std::ranges::move(protocol::read_pem_certificates(*text), std::back_inserter(roots));
  }
  std::ranges::sort(roots);
  roots.erase(std::unique(roots.begin(), roots.end()), roots.end());
  return roots;
}

void provide_roots(const std::vector<std::string>& roots, const host::Environment& host,
                   const host::Environment& passed, plan::Provisions& provisions) {
  const std::string& bundle = provisions.files[std::string(plan::kCaBundlePath)] =
      protocol::write_pem_certificates(roots);
  for (const std::string_view name : policy::kCaBundleVariables) {
    provisions.environment[std::string(name)] = plan::kCaBundlePath;
  }
  // For apt, wget and whatever else reads no variable or runs with an empty environment.
  const std::string system_bundle = first_that_exists(kSystemBundles);
  if (!system_bundle.empty()) provisions.files[system_bundle] = bundle;
  provide_java_store(roots, host, passed, provisions);
}

}  // namespace corral::network
