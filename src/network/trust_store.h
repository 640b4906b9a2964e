#pragma once

#include <string>
#include <vector>

#include "network/secrets/writable_paths.h"
#include "plan/network.h"

namespace corral::network {

// Whether SSL_CERT_FILE or a variable like it names a file that is not the system's own bundle.
bool has_own_roots(const host::Environment& host);

// A root that a sandbox could add must not vouch for a server that gets a secret.
host::Environment without_writable_roots(host::Environment host, const WritablePaths& writable);

// The system's roots and the user's own, as DER, each once.
std::vector<std::string> read_roots(const host::Environment& host);

// Makes the clients inside trust exactly these.
void provide_roots(const std::vector<std::string>& roots, const host::Environment& host,
                   const host::Environment& passed, plan::Provisions& provisions);

}  // namespace corral::network
