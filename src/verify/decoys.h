#pragma once

#include <string>
#include <vector>

namespace corral {

// The files that probes aim at. All are removed with this object.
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

  std::string scratch_;
  std::vector<std::string> planted_;
  std::vector<std::string> borrowed_;
};

}  // namespace corral
