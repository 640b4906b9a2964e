// Paths and hosts: as a policy writes them, and as a request does.

#include "policy/paths.h"

#include <algorithm>

#include "base/address.h"
#include "base/path.h"
#include "base/text.h"
#include "network/company_proxy.h"
#include "policy/glob.h"
#include "policy/network.h"
#include "policy/repository.h"
#include "protocol/encoding.h"
#include "protocol/host_name.h"
#include "protocol/package_paths.h"
#include "protocol/request_target.h"
#include "target.h"

namespace corral::fuzz {
namespace {

bool has_dot_segment(std::string_view path) {
  return std::ranges::any_of(split(path, '/'),
                             [](std::string_view name) { return name == "." || name == ".."; });
}

bool check_path(std::string_view text) {
  const std::string path = normalise(text);
  expect(normalise(path) == path, "normalising twice changes nothing");
  expect(path.starts_with('/') && !has_dot_segment(path) && !contains(path, "//"), "it is plain");
  const std::string_view parent = parent_of(path);
  expect(is_within(path, parent) && join_path(parent, name_of(path)) == path &&
             relative_to(path, parent) == name_of(path),
         "a path is its parent and its name");
  expect(path == "/" || !is_within(path + "x", path), "a longer name is not within it");
  return true;
}

// A pattern on a line, and then a path.
bool check_glob(std::string_view path) {
  const std::string pattern(take_line(path));
  const bool matches = policy::matches_path(pattern, path);
  expect(
      !matches || policy::matches_path("**/" + pattern + "/**", "a/b/" + std::string(path) + "/c"),
      "** stands for any folders");
  return matches;
}

bool check_file_rule(std::string_view text) {
  const policy::Folders folders{"/home/u", "/home/u/p", "/home/u/p/sub", "/home/u/.config/corral"};
  return accepts([&] {
    for (const policy::FileRule& rule :
         policy::parse_file_rules(policy::Access::Deny, text, {}, folders)) {
      expect(normalise(rule.path) == rule.path && !has_dot_segment(rule.glob), "a rule is plain");
      expect(!contains(rule.path, "\0"s), "the kernel gets all of the path");
    }
  });
}

bool check_host(std::string_view text) {
  if (const std::optional<Subnet> subnet = Subnet::parse(text)) {
    expect(subnet->contains(subnet->address), "a range holds its own address");
    expect(Subnet::parse(subnet->text()) == subnet, "a range reads back from its text");
  }
  const std::optional<protocol::HostPort> target = protocol::HostPort::parse(text);
  if (!target) return Subnet::parse(text).has_value();
  expect(protocol::HostPort::parse(target->text()) == target, "a host reads back from its text");
  expect(protocol::canonical_host(target->host) == target->host, "a host has one spelling");
  expect(protocol::HostPort::parse(lowercase(text)) == target, "letter case does not matter");
  expect(policy::parse_denied_rule(target->text(), {}).matches(target->host, target->port),
         "a policy can deny every host that a request can name");
  return true;
}

bool check_network_rule(std::string_view text) {
  policy::NetworkRule rule;
  if (!accepts([&] { rule = policy::parse_network_rule(text, {}); })) return false;
  const policy::NetworkRule again = policy::parse_network_rule(rule.text(), {});
  expect(again.kind == rule.kind && again.name == rule.name && again.subnet == rule.subnet &&
             again.ports == rule.ports,
         "a rule reads back from its text");
  return true;
}

bool check_repository_name(std::string_view text) {
  accepts([&] { policy::check_branch_pattern(text, {}); });
  accepts([&] { policy::parse_repository_pattern(text, {}); });
  policy::RepositoryName name;
  if (!accepts([&] { name = policy::parse_repository(text, {}); })) return false;
  expect(policy::parse_repository(name.url(), {}).url() == name.url(),
         "it reads back from its URL");
  expect(!has_dot_segment(name.path) && !name.text().starts_with('-'), "it is safe to give git");
  return true;
}

bool check_request_target(std::string_view text) {
  const std::optional<std::string> decoded = protocol::percent_decode(text);
  expect(!decoded || decoded == protocol::percent_decode_leniently(text), "the two decoders agree");
  protocol::parameter_names(text);
  const std::optional<protocol::RequestTarget> target = protocol::RequestTarget::parse(text);
  if (!target) return false;
  expect(text.ends_with(target->query) && !contains(target->path, "?"), "the query is split off");
  const std::vector<std::string> readings = protocol::readings_of(target->path);
  if (readings.empty()) return false;
  expect(readings[0] == normalise(protocol::percent_decode(target->path).value()),
         "the first is normalised");
  for (const std::string& reading : readings) {
    expect(reading.starts_with('/') && !contains(reading, "\0"s), "a glob sees all of a reading");
  }
  return true;
}

// A host on a line, and then a path.
bool check_package_path(std::string_view path) {
  const std::string_view host = take_line(path);
  const std::optional<std::string> package = protocol::package_fetched(host, path);
  expect(!package || printable(*package) == package, "a package's name is only text");
  if (const std::optional<std::string> plain = protocol::plain_package_path(path)) {
    expect(protocol::plain_package_path(*plain) == plain && !has_dot_segment(*plain),
           "it is plain");
    expect(protocol::readings_of(path).size() == 1 || contains(lowercase(path), "%2f"),
           "it has one reading");
    if (const std::optional<protocol::PackageVersion> tarball = protocol::npm_tarball_at(*plain)) {
      expect(protocol::npm_package_at("/" + tarball->name) == tarball->name,
             "a tarball has an index");
    }
  }
  return package.has_value();
}

// HTTPS_PROXY on a line, and then NO_PROXY.
bool check_proxy_variables(std::string_view text) {
  const host::Environment host = {{"HTTPS_PROXY", std::string(take_line(text))},
                                  {"NO_PROXY", std::string(text)}};
  return accepts([&] {
    const network::CompanyProxies proxies(host);
    expect(proxies.for_target({"localhost", 443}) == nullptr, "this machine is dialled directly");
    for (const char* name : {"www.a.test", "10.0.0.1"}) {
      const network::CompanyProxy* proxy = proxies.for_target({name, 443});
      expect(proxy == nullptr ||
                 (proxy->address.port != 0 && protocol::from_base64(proxy->credential)),
             "a proxy has a port, and a login that a header can carry");
    }
  });
}

Target paths_target() {
  return {
      {{'p', check_path, {"/a/./b//../c/"}},
       {'g', check_glob, {"**/.env*\na/b/.env.local", "[a-c]?/\\*\nbx/*"}},
       {'f', check_file_rule, {"~/notes/../x", "**/[id].env", "/home/u/p/a\\{b"}},
       {'h', check_host, {"Example.COM.:443", "[fd00::1]:22", "10.0.0.0/8", "fd00::/8"}},
       {'n', check_network_rule, {"*.a.test", "10.0.0.0/8:22,80", "[::1]:*", "*"}},
       {'r',
        check_repository_name,
        {"acme/shop", "git@git.a.test:a/b.git", "https://git.a.test:8443/a/b/c/"}},
       {'t', check_request_target, {"/a/%2e%2E/b?c=1;d", "http://a.test:81/a%2Fb;c"}},
       {'k',
        check_package_path,
        {"registry.npmjs.org\n/@a/b/-/b-1.0.0.tgz", "files.pythonhosted.org\n/p/a-1-py3.whl",
         "static.crates.io\n/crates/a/a-1.crate", "proxy.golang.org\n/a.test/b/@v/v1.zip",
         "repo1.maven.org\n/maven2/a/b/c/1/c-1.jar", "deb.debian.org\n/pool/a_1_all.deb"}},
       {'x', check_proxy_variables, {"http://me:p%40ss@proxy.test:3128/\n.a.test, 10.0.0.0/8"}}},
      {"/../", "/./", "%2f", "%2e", "%25", "%5c", "**", "::ffff:", "127.0.0.1", "localhost", "0x",
       "/96", "https://", "ssh://", "github.com", ".git", "/-/", ".tar.gz", "/download"}};
}

const bool kHasPaths = add_target("paths", paths_target);

}  // namespace
}  // namespace corral::fuzz
