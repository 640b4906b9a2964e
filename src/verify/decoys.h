#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace corral::verify {

// Ctrl-C and its like take effect when this ends.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) sigaddset(&ending, number);
    sigprocmask(SIG_BLOCK, &ending, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// The files that probes aim at. All are removed with this object, and Ctrl-C waits for that.
class Decoys {
 public:
  Decoys();
  Decoys(const Decoys&) = delete;
  Decoys& operator=(const Decoys&) = delete;
  ~Decoys();

  // The sandboxes' state and output, beside the repository.
  [[nodiscard]] const std::string& scratch() const { return scratch_; }

  // A repository that the sandboxes are granted, with guarded and denied files.
  [[nodiscard]] std::string in_repository(const std::string& name = "") const;

  // A new private folder that holds "file". If none can be made, a path where nothing is.
  std::string plant(const std::string& parent);

  // Makes what is missing of a folder. What was made goes again if it is still empty.
  void borrow_folder(const std::string& path);

 private:
  void furnish_repository() const;
  void remove_all();

  DeferredSignals deferred_;
  std::string scratch_;
  std::vector<std::string> planted_;
  std::vector<std::string> borrowed_;
};

}  // namespace corral::verify
