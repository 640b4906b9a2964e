#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace corral {

// One way out of an error, printed as "  label:  action".
struct Fix {
  std::string label;
  std::string action;
};

// Which step refused. Scripts read these by name, so a name never changes its meaning.
enum class ErrorCode : std::uint8_t {
  Other,
  Usage,
  Policy,
  Untrusted,
  Unenforceable,
  SecretsFound,
  Network,
  Workspace,
  Launch,
};

std::string_view name_of(ErrorCode code);

// A reason to refuse or abandon a run. The text may hold anything: printing escapes it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& reason, std::vector<Fix> fixes = {})
      : std::runtime_error(reason), fixes_(std::move(fixes)) {}

  [[nodiscard]] const std::vector<Fix>& fixes() const { return fixes_; }
  [[nodiscard]] ErrorCode error_code() const { return error_code_; }

  // The first code stays, as the innermost step knows best.
  void set_error_code(ErrorCode code) {
    if (error_code_ == ErrorCode::Other) error_code_ = code;
  }

 private:
  std::vector<Fix> fixes_;
  ErrorCode error_code_ = ErrorCode::Other;
};

inline Error coded(ErrorCode code, Error error) {
  error.set_error_code(code);
  return error;
}

// Does a step, and gives `code` to an Error that it throws.
template <typename Step>
auto with_error_code(ErrorCode code, Step step) {
  try {
    return step();
  } catch (Error& error) {
    error.set_error_code(code);
    throw;
  }
}

// A failed system call: "cannot ACTION: strerror".
class SystemError : public Error {
 public:
  SystemError(std::string_view action, int code);

  [[nodiscard]] const std::string& action() const { return action_; }
  [[nodiscard]] int code() const { return code_; }

 private:
  std::string action_;
  int code_;
};

// Throws "cannot ACTION SUBJECT: strerror(errno)".
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject = {});

// Returns a system call's result, or throws if it is negative.
template <typename Result>
Result check(Result result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) throw_errno(action, subject);
  return result;
}

}  // namespace corral
