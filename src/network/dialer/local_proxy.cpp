#include "network/dialer/local_proxy.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "base/text.h"

namespace corral::network {
namespace {

// After what the user passes in, or corral has added already.
void extend_variable(const std::string& name, const std::string& more, std::string_view start,
                     const host::Environment& passed, plan::Provisions& provisions,
                     std::string_view separator = " ") {
  const auto given = passed.find(name);
  std::string& value =
      provisions.environment.try_emplace(name, given == passed.end() ? start : given->second)
          .first->second;
  value.append(value.empty() ? "" : separator).append(more);
}

}  // namespace

LocalProxy::LocalProxy() : port_({0, {policy::Origin::Layer::Default, "the gateway's port"}}) {
  std::array<std::uint64_t, 2> chance{};
  check(getentropy(chance.data(), sizeof chance), "get random bytes");
  password_ = fmt::format("{:016x}{:016x}", chance[0], chance[1]);
}

void LocalProxy::provide(const host::Environment& passed, plan::Provisions& provisions) const {
  const std::uint16_t port = provisions.proxy_port = port_.port().value;
  const std::string url = fmt::format("http://corral:{}@127.0.0.1:{}", password_, port);
  host::Environment& variables = provisions.environment;
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}) {
    variables[name] = variables[lowercase(name)] = url;
  }
  variables["YARN_HTTP_PROXY"] = variables["YARN_HTTPS_PROXY"] = url;
  variables["NO_PROXY"] = variables["no_proxy"] = "localhost,127.0.0.1,::1";
  variables["NODE_USE_ENV_PROXY"] = "1";
  // From 1.27, Go then trusts SSL_CERT_FILE, and so the run's CA, whichever Go its go.mod names.
  extend_variable("GODEBUG", "x509sslcertoverrideplatform=1", "", passed, provisions, ",");

  // Neither of these can be given a password. They get in as processes of the sandbox.
  extend_variable("JAVA_TOOL_OPTIONS",
                  fmt::format("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={0} "
                              "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={0} "
                              "-Daether.connector.http.useSystemProperties=true",
                              port),
                  "", passed, provisions);
  extend_variable("GIT_SSH_COMMAND",
                  fmt::format("-o 'ProxyCommand=/usr/bin/nc -X 5 -x 127.0.0.1:{} %h %p' "
                              "-o \"UserKnownHostsFile=\\\"$HOME/.ssh_known_hosts\\\" "
                              "\\\"$HOME/.ssh/known_hosts\\\"\"",
                              port),
                  "ssh", passed, provisions);
}

}  // namespace corral::network
