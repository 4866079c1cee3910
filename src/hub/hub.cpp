#include "hub/hub.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "hub/download.h"
#include "hub/local_cache.h"

namespace reckon::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kAttempts = 3;
constexpr size_t kSha256Digits = 64;
constexpr size_t kGitDigits = 40;

// The shipped heads were trained on exactly these files.
constexpr std::string_view kPinnedCommit = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
constexpr std::pair<std::string_view, std::string_view> kPinnedDigests[] = {
    {"config.json", "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"},
    {"tokenizer.json", "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"},
    {"model.safetensors", "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"},
};

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_digest(std::string_view text) { return is_hex(text, kSha256Digits) || is_hex(text, kGitDigits); }

// An empty file whose name says it all. Without it the work is just done again.
bool leave_note(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  return std::ofstream(path).is_open();
}

bool matches(const std::string& path, const std::string& digest) {
  return digest == (digest.size() == kSha256Digits ? sha256_of_file(path) : git_blob_id_of_file(path));
}

// Hashing the weights takes most of a start, so a file that has not changed since it last matched is let through.
bool still_matches(const std::string& path, const std::string& digest) {
  constexpr size_t kMostNotes = 256;
  const std::string identity = File::open(path).identity();
  const std::string note = concat(local_cache_folder(), "/verified/reckon-", hex(hash64(identity + digest)));
  std::error_code ignored;
  if (!identity.empty() && fs::exists(note, ignored)) return true;
  if (!matches(path, digest)) return false;
  if (!identity.empty() && leave_note(note)) mark_used(note, kMostNotes);
  return true;
}

bool is_name(std::string_view part) {
  return !part.empty() && part[0] != '.' && std::ranges::all_of(part, [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
  });
}

struct RemoveOnExit {
  std::string path;
  ~RemoveOnExit() { unlink(path.c_str()); }
};

}  // namespace

Settings Settings::from_environment() {
  const std::string offline = lower(environment("HF_HUB_OFFLINE"));
  Settings settings{
      .endpoint = environment("HF_ENDPOINT", "https://huggingface.co"),
      .cache = environment("HF_HUB_CACHE", environment("HF_HOME", user_cache_folder() + "/huggingface") + "/hub"),
      .token = environment("HF_TOKEN"),
      .certificates = environment("SSL_CERT_FILE"),
      .offline = offline == "1" || offline == "true" || offline == "yes" || offline == "on",
  };
  settings.stall_seconds = parse_number<long>(environment("HF_HUB_DOWNLOAD_TIMEOUT")).value_or(settings.stall_seconds);
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  return settings;
}

Model::Model(std::string source, Settings settings, std::stop_token stop)
    : source_(std::move(source)), settings_(std::move(settings)), stop_(std::move(stop)) {
  std::error_code ignored;
  if (fs::is_directory(source_, ignored)) return;
  const size_t at = source_.find('@');
  id_ = source_.substr(0, at);
  revision_ =
      at != std::string::npos ? source_.substr(at + 1) : std::string(id_ == kDefaultEncoder ? kPinnedCommit : "main");
  const std::vector<std::string_view> parts = split(id_, '/');
  if (parts.size() > 2 || !std::ranges::all_of(parts, is_name) || !is_name(revision_)) {
    fail(Fault::kBadConfig, "cannot find the model " + quote(source_), "it is neither a folder nor a model's id",
         concat("name a folder that exists, or an id such as ", kDefaultEncoder));
  }
  repository_ = concat(settings_.cache, "/models--", join(parts, "--"));
  const std::string reference = concat(repository_, "/refs/", revision_);
  commit_ = fs::exists(reference, ignored) ? std::string(trim(read_file(reference, 4096))) : revision_;
  if (!is_hex(commit_, kGitDigits)) commit_.clear();
}

std::string Model::snapshot_path(const std::string& name) const {
  return concat(repository_, "/snapshots/", commit_, "/", name);
}

std::string Model::pinned_digest(const std::string& name) const {
  for (const auto& [file, digest] : kPinnedDigests) {
    if (id_ == kDefaultEncoder && commit_ == kPinnedCommit && file == name) return std::string(digest);
  }
  return "";
}

std::string Model::file(const std::string& name) {
  std::error_code ignored;
  std::string path = id_.empty() ? concat(source_, "/", name) : snapshot_path(name);
  if (id_.empty()) {
    if (fs::exists(path, ignored)) return path;
    fail(Fault::kNotFound, "cannot load the model in " + source_, name + " is missing",
         "put config.json, tokenizer.json and model.safetensors in the folder");
  }
  const bool cached = !commit_.empty() && fs::exists(path, ignored);
  if (cached) {
    // The cache names each blob by its digest.
    std::string digest = pinned_digest(name);
    if (digest.empty()) digest = fs::read_symlink(path, ignored).filename();
    if (!is_digest(digest) || still_matches(path, digest)) return path;
    log::warn(path + " does not match its checksum and will not be used");
  }
  if (settings_.offline) {
    fail(cached ? Fault::kUpstream : Fault::kNotFound, concat("cannot load ", name, " of ", id_),
         concat(cached ? "the copy in " : "it is not in ", settings_.cache, cached ? " is damaged" : "",
                ", and HF_HUB_OFFLINE is set"),
         "unset HF_HUB_OFFLINE once, or name a folder that holds the model");
  }
  for (int attempt = 1;; ++attempt) {
    try {
      return fetch(name);
    } catch (const Failure& failure) {
      if (failure.error().fault != Fault::kUpstream || attempt == kAttempts || stop_.stop_requested()) throw;
      log::warn(concat(failure.error().what, ": ", failure.error().cause, "; trying again"));
      std::this_thread::sleep_for(attempt * 100ms);
    }
  }
}

std::optional<std::string> Model::optional_file(const std::string& name) {
  // A model that does not exist at all has to fail, and not seem to lack this one file.
  if (!is_folder()) file("config.json");
  const std::string note = concat(repository_, "/.no_exist/", commit_, "/", name);
  std::error_code ignored;
  if (!is_folder() && fs::exists(note, ignored)) return std::nullopt;
  try {
    return file(name);
  } catch (const Failure& failure) {
    if (failure.error().fault != Fault::kNotFound) throw;
    if (!is_folder() && !settings_.offline) leave_note(note);
    return std::nullopt;
  }
}

std::string Model::fetch(const std::string& name) {
  std::error_code problem;
  fs::create_directories(repository_ + "/blobs", problem);
  if (problem) {
    fail(Fault::kSystem, "cannot create " + repository_, problem.message(),
         "set HF_HOME to a folder that can be written");
  }
  const RemoveOnExit draft{concat(repository_, "/blobs/", hex(Random::from_entropy().next()), ".incomplete")};
  const auto get = [&](const std::string& revision) {
    return download(concat(settings_.endpoint, "/", id_, "/resolve/", revision, "/", name), draft.path, settings_,
                    stop_);
  };
  const std::string pinned = pinned_digest(name);
  log::info(concat("downloading ", name, " of ", id_));
  Result<Download> reply = get(commit_.empty() ? revision_ : commit_);
  // Some mirrors serve only the main branch. The pinned checksum still decides whether the file is used.
  if (!reply && reply.error().fault == Fault::kNotFound && !pinned.empty()) reply = get("main");
  const Download got = std::move(reply).or_throw();

  const std::string digest = pinned.empty() ? got.digest : pinned;
  if (is_digest(digest) && !matches(draft.path, digest)) {
    fail(Fault::kUpstream, concat("cannot download ", name, " of ", id_), "what arrived does not match its checksum",
         "check HF_ENDPOINT and any proxy on the way, or name a folder that holds the model");
  }
  if (commit_.empty()) {
    commit_ = is_hex(got.commit, kGitDigits) ? got.commit : std::string(kGitDigits, '0');
    replace_file(concat(repository_, "/refs/", revision_), {commit_});
  }
  const std::string blob =
      is_digest(got.digest) && matches(draft.path, got.digest) ? got.digest : sha256_of_file(draft.path);
  const fs::path path = snapshot_path(name);
  fs::create_directories(path.parent_path(), problem);
  if (!problem) fs::rename(draft.path, concat(repository_, "/blobs/", blob), problem);
  if (!problem) fs::create_symlink("../../blobs/" + blob, draft.path, problem);
  if (!problem) fs::rename(draft.path, path, problem);
  if (problem)
    fail(Fault::kSystem, "cannot write " + path.string(), problem.message(), "check the folder's permissions");
  return path;
}

}  // namespace reckon::hub
