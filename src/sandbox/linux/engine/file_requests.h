#pragma once

// The requests of the kernel's FUSE protocol, each as the system call that it stands for. The
// kernel has checked the caller's rights against the owners and modes that were shown to it.

#include <optional>
#include <string>
#include <string_view>

#include "sandbox/linux/engine/file_nodes.h"

namespace corral::sandbox {

inline constexpr std::uint32_t kMostFileRequestBytes = 1 << 20;

class FileRequests {
 public:
  explicit FileRequests(FileNodes& nodes) : nodes_(nodes) {}

  // Nothing if the request takes no answer. Throws SystemError with the caller's errno.
  std::optional<std::string> answer(const fuse_in_header& header, std::string_view body);

 private:
  template <typename Value>
  Value take();
  std::string take_text();
  FileNodes::Name take_name(FileNodes::Id folder);

  std::string answer_about_name();
  std::string answer_about_open_file();
  std::string greet();
  std::string make();
  std::string rename();
  std::string change_attributes();
  std::string open_file();
  std::string read_folder_entries();
  [[nodiscard]] std::string describe_file_system() const;

  FileNodes& nodes_;
  fuse_in_header header_{};
  std::string_view rest_;
};

}  // namespace corral::sandbox
