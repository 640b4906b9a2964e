// Writing Seatbelt's language. Text from outside enters a profile only through sbpl_string().
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corral::plan {

// An expression whose value is exactly `text`, whatever it holds and however long it is.
std::string sbpl_string(std::string_view text);

// The name by which Seatbelt knows a path: /tmp, /var and /etc lie under /private.
std::string seatbelt_path(std::string_view path);

// Filters. Each takes paths as the plan has them.
std::string literal_filter(std::string_view path);
std::string subpath_filter(std::string_view path);
// All that the glob matches under the folder, in any letter case, with what lies beneath.
std::string glob_filter(std::string_view folder, std::string_view glob);
// The same for relative paths without wildcards.
std::string names_filter(std::string_view folder, const std::vector<std::string>& names);

class SbplWriter {
 public:
  // Shown only if a rule follows.
  void heading(std::string_view words);
  // `action` is "allow OPERATION..." or "deny OPERATION...". With no filter a rule would match
  // everything, so then nothing is written.
  void rule(std::string_view action, const std::vector<std::string>& filters);
  void verbatim(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string heading_;
};

}  // namespace corral::plan
