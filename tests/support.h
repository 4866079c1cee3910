#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

namespace reckon {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The message of the Failure that `work` throws.
template <class Work>
std::string failure_of(Work work) {
  try {
    work();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "nothing failed";
}

template <class T, size_t N>
const T& pick(Random& random, const T (&items)[N]) {
  return items[random.below(N)];
}

class TempFolder {
 public:
  TempFolder() { std::filesystem::create_directories(path_); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  std::string write(const std::string& name, std::string_view bytes) {
    File::create(path_ + "/" + name).write(bytes);
    return path_ + "/" + name;
  }

 private:
  std::string path_ = testing::TempDir() + "reckon-" + hex(Random::from_entropy().next());
};

}  // namespace reckon
