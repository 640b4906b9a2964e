#pragma once

// A parser of what a project or a sandbox wrote runs in corral-worker, which holds no secret and
// can open nothing. Its caller gets only values:
//
//   inline constexpr Confined kReadIt{"it", WorkerKind::Project, read_it};
//   const It it = kReadIt(text);
//
// Each must be in the table of src/worker/main.cpp.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include "base/codec.h"

namespace corral {

// A worker serves one kind, so that a fault in one kind of parser cannot forge another's results.
enum class WorkerKind : std::uint8_t {
  Guard,     // its results decide what reaches the host
  Project,   // policies, settings, conversations and the scan
  Terminal,  // the command's output
};

// It is no Error, which a caller may take for a fault in the text and pass over.
class WorkerFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Has a worker answer the question. corral sets it before all else. It stays null in the worker
// itself and in unit tests, where a parser is simply called.
inline std::string (*ask_worker)(WorkerKind kind, std::string_view question) = nullptr;

template <typename Result, typename... Arguments>
struct Confined {
  using Answer = std::variant<Result, Failure>;

  std::string_view name;
  WorkerKind kind;
  Result (*parse)(Arguments...);

  // Throws what the parser throws, or a WorkerFailure.
  Result operator()(Arguments... arguments) const {
    if (ask_worker == nullptr) return parse(arguments...);
    auto answer = decode_value<Answer>(ask_worker(kind, encode_values(name, arguments...)));
    if (!answer) throw WorkerFailure("corral-worker gave a damaged answer");
    if (const Failure* failure = std::get_if<Failure>(&*answer)) failure->raise();
    return std::get<0>(std::move(*answer));
  }

  // In the worker.
  [[nodiscard]] std::string answer(std::string_view bytes) const {
    const auto arguments = decode_value<std::tuple<std::decay_t<Arguments>...>>(bytes);
    if (!arguments) throw WorkerFailure("corral-worker is from another build than corral");
    try {
      return encode_values(Answer(std::in_place_index<0>, std::apply(parse, *arguments)));
    } catch (const Error& error) {
      return encode_values(Answer(Failure{error.what(), error.fixes()}));
    }
  }
};

template <typename Result, typename... Arguments>
Confined(std::string_view, WorkerKind, Result (*)(Arguments...)) -> Confined<Result, Arguments...>;

}  // namespace corral
