#pragma once

// Reading and writing the store that host/image_facts.h lays out.

#include <optional>
#include <string>

#include "base/fd.h"
#include "host/locations.h"
#include "policy/policy.h"

namespace corral::run {

// `key` is any text that stands for one image for as long as it stays the same.
std::optional<policy::StoredImage> look_up_image(const host::Locations& locations,
                                                 const std::string& key);
policy::StoredImage name_image(const host::Locations& locations, const std::string& key,
                               const std::string& digest);

// Those that no run is using, and what killed fetches have left. Gives the count of images.
std::size_t remove_idle_images(const host::Locations& locations);

// A folder for one fetch. It goes with this object, or just after this process if that is killed.
class ImageDraft {
 public:
  explicit ImageDraft(const host::Locations& locations);
  ImageDraft(const ImageDraft&) = delete;
  ImageDraft& operator=(const ImageDraft&) = delete;
  ~ImageDraft();

  [[nodiscard]] std::string folder(std::string_view name) const;  // made if need be

  // Makes the folder "image" the stored image, in one step.
  void commit(const std::string& digest) const;

 private:
  const host::Locations& locations_;
  std::string path_;
  Fd lock_;
  Fd lifeline_;
  pid_t remover_ = 0;
};

}  // namespace corral::run
