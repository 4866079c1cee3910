// The one error type. Code that loads things throws it as a Failure; the request path returns it in a Result.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <variant>

namespace reckon {

// Who is at fault and how, which decides the HTTP status and the exit code.
enum class Fault : uint8_t {
  kBadInput,
  kBlocked,
  kContextOverflow,
  kBadKey,
  kForbidden,
  kOverLimit,
  kOverBudget,
  kNotFound,
  kWrongMethod,
  kTooSlow,
  kTooLarge,
  kHeadersTooLarge,
  kUnsupportedEncoding,
  kBadConfig,
  kUpstream,
  kUpstreamTimeout,
  kNoCapacity,
  kSystem,
};

struct Error {
  Fault fault = Fault::kSystem;
  std::string what;
  std::string cause;
  std::string remedy;

  [[nodiscard]] std::string line() const;       // For logs and API replies.
  [[nodiscard]] std::string paragraph() const;  // For a terminal.
};

class Failure : public std::exception {
 public:
  explicit Failure(Error error) : error_(std::move(error)), line_(error_.line()) {}
  [[nodiscard]] const Error& error() const { return error_; }
  [[nodiscard]] const char* what() const noexcept override { return line_.c_str(); }

 private:
  Error error_;
  std::string line_;
};

[[noreturn]] void fail(Fault fault, std::string what, std::string cause, std::string remedy);

template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }

  T or_throw() && {
    if (!*this) throw Failure(error());
    return std::move(**this);
  }

 private:
  std::variant<T, Error> state_;
};

}  // namespace reckon
