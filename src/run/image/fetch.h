#pragma once

// From a source to the store. The user's own skopeo, podman or docker does the download, with the
// user's logins and mirrors. An archive is opened, and every image unpacked, in a sandbox.

#include <cstdint>
#include <string>

#include "bridge/host_programs.h"
#include "run/image/store.h"

namespace corral::run {

// Each way gives the digest, or throws and leaves nothing.
class ImageFetch {
 public:
  static constexpr std::uint64_t kMostBytes = 32ULL << 30;

  ImageFetch(const policy::Policy& policy, const host::Locations& locations,
             const bridge::HostPrograms& programs);

  std::string from_registry(const std::string& reference);
  std::string from_local_store(const std::string& tool, const std::string& id);
  std::string from_file(const std::string& path);  // an archive or an OCI layout, by no link

  [[nodiscard]] std::string place_for_archive() const;

 private:
  void download(std::vector<std::string> words, const std::string& into) const;
  std::optional<std::string> try_on_file(std::vector<std::string> words,
                                         const std::string& path) const;
  std::string unpack() const;
  [[noreturn]] void refuse(std::string_view why, std::vector<Fix> fixes = {}) const;
  [[noreturn]] void refuse_size() const;

  const policy::Policy& policy_;
  const host::Locations& locations_;
  const bridge::HostPrograms& programs_;
  ImageDraft draft_;
  std::uint64_t most_bytes_ = kMostBytes;
};

}  // namespace corral::run
