#pragma once

#include <string>
#include <vector>

#include "network/secrets/writable_paths.h"
#include "plan/network.h"

namespace corral {

// Whether SSL_CERT_FILE or a variable like it names a file that is not the system's own bundle.
bool has_own_roots(const Environment& host);

// A root that a sandbox could add must not vouch for a server that gets a secret.
Environment without_writable_roots(Environment host, const WritablePaths& writable);

// The system's roots and the user's own, as DER, each once.
std::vector<std::string> read_roots(const Environment& host);

// Makes the clients inside trust exactly these.
void provide_roots(const std::vector<std::string>& roots, const Environment& host,
                   const Environment& passed, Provisions& provisions);

}  // namespace corral
