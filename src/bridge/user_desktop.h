#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bridge/host_programs.h"
#include "bridge/run_folder.h"
#include "plan/bridges.h"
#include "record/event.h"
#include "terminal/desktop.h"

namespace corral::bridge {

// The clipboard and the browser, by way of the user's own xclip, wl-paste, xdg-open and the like.
class UserDesktop final : public terminal::Desktop {
 public:
  static constexpr std::size_t kMaxImageBytes = 32 << 20;
  static constexpr std::size_t kMaxBytesOfImages = 512 << 20;  // in one run

  // `log` is called on the terminal's thread.
  UserDesktop(const plan::Plan& plan, std::shared_ptr<const BridgeFolder> folder,
              std::function<void(record::Event)> log);

  std::string paste_image() override;
  std::string drop_images(std::string_view pasted) override;
  void copy(const std::string& text) override;
  void note_blocked_copy(std::string_view reason) override;

  // The words that open a link, which is to follow them.
  [[nodiscard]] std::vector<std::string> opener() const;

  // What the user should know when the run is over. A full-screen command hides what is said
  // sooner.
  std::vector<Error> take_remarks();

 private:
  [[nodiscard]] std::vector<std::string> clipboard_tool(const std::string& job) const;
  [[nodiscard]] bool is_out_of_sight(const std::string& path) const;
  std::string import_file(const std::string& path);
  std::string import_image(std::string_view bytes, std::string_view source);
  void note_failure(const char* job, const std::string& text);

  std::shared_ptr<const plan::BridgeSpec> spec_;
  bool is_mac_;
  std::vector<plan::Mount> mounts_;
  network::WritablePaths writable_;
  HostPrograms programs_;
  std::shared_ptr<const BridgeFolder> folder_;
  std::function<void(record::Event)> log_;
  std::size_t images_ = 0;
  std::size_t image_bytes_ = 0;
  std::string last_copy_;

  std::mutex mutex_;
  std::map<std::string, std::string> remarks_;  // the last of each kind
};

}  // namespace corral::bridge
