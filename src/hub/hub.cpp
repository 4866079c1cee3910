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
#include "base/text_file.h"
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

// Reckon 0.1 wrote this to the shared cache when a mirror named no commit. No hub knows it.
constexpr std::string_view kInventedCommit = "0000000000000000000000000000000000000000";

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_digest(std::string_view text) { return is_hex(text, kSha256Digits) || is_hex(text, kGitDigits); }

bool is_commit(std::string_view text) { return is_hex(text, kGitDigits) && text != kInventedCommit; }

bool is_on(const std::string& variable) {
  const std::string value = lower(environment(variable));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// A token that cannot be read must not stop a public model from loading.
std::string saved_token(const std::string& home) {
  const std::string path = environment("HF_TOKEN_PATH", home + "/token");
  std::error_code ignored;
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") || !fs::exists(path, ignored)) return "";
  try {
    return std::string(trim(read_utf8_file(path, 4096)));
  } catch (const Failure& failure) {
    log::warn(concat(failure.error().what, ": ", failure.error().cause, "; the hub is asked without a token"));
    return "";
  }
}

void create_folder(const std::string& path) {
  std::error_code problem;
  fs::create_directories(path, problem);
  if (problem) {
    fail(Fault::kSystem, "cannot create " + path, problem.message(),
         concat("set ", path.starts_with(local_cache_folder()) ? "RECKON_CACHE" : "HF_HOME",
                " to a folder that can be written"));
  }
}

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
  const std::string home = environment("HF_HOME", user_cache_folder() + "/huggingface");
  Settings settings{
      .endpoint = environment("HF_ENDPOINT", "https://huggingface.co"),
      .cache = environment("HF_HUB_CACHE", home + "/hub"),
      .token = environment("HF_TOKEN"),
      .certificates = environment("SSL_CERT_FILE"),
      .offline = is_on("HF_HUB_OFFLINE"),
  };
  if (settings.token.empty()) settings.token = saved_token(home);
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
  snapshot_ = stored_commit();
  if (is_commit(snapshot_)) return;
  snapshot_.clear();
  if (fs::exists(concat(own_repository(), "/snapshots/", revision_), ignored)) {
    repository_ = own_repository();
    snapshot_ = revision_;
  }
}

// The revision itself if the cache has no reference of that name.
std::string Model::stored_commit() const {
  const std::string reference = concat(repository_, "/refs/", revision_);
  std::error_code ignored;
  return fs::exists(reference, ignored) ? std::string(trim(read_file(reference, 4096))) : revision_;
}

// Other programs take every name in the shared cache for a commit, so files of no known commit are kept apart.
std::string Model::own_repository() const {
  return concat(local_cache_folder(), "/hub/", fs::path(repository_).filename().string());
}

std::string Model::snapshot_path(const std::string& name) const {
  return concat(repository_, "/snapshots/", snapshot_, "/", name);
}

std::string Model::pinned_digest(const std::string& name) const {
  for (const auto& [file, digest] : kPinnedDigests) {
    if (id_ == kDefaultEncoder && snapshot_ == kPinnedCommit && file == name) return std::string(digest);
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
  const bool cached = !snapshot_.empty() && fs::exists(path, ignored);
  if (cached) {
    // The cache names each blob by its digest.
    std::string digest = pinned_digest(name);
    if (digest.empty()) digest = fs::read_symlink(path, ignored).filename();
    if (!is_digest(digest) || still_matches(path, digest)) return path;
    log::warn(path + " does not match its checksum and will not be used");
  }
  try {
    if (!settings_.offline) return fetch_with_retries(name);
    fail(cached ? Fault::kUpstream : Fault::kNotFound, concat("cannot load ", name, " of ", id_),
         concat(cached ? "the copy in " : "it is not in ", settings_.cache, cached ? " is damaged" : "",
                ", and HF_HUB_OFFLINE is set"),
         "unset HF_HUB_OFFLINE once, or name a folder that holds the model");
  } catch (const Failure&) {
    const std::string weights = concat(repository_, "/snapshots/", kInventedCommit, "/model.safetensors");
    if (!snapshot_.empty() || stored_commit() != kInventedCommit || !fs::exists(weights, ignored)) throw;
  }
  // A whole model under the invented commit serves until a hub can be asked for the real one.
  snapshot_ = kInventedCommit;
  settings_.offline = true;
  return file(name);
}

std::optional<std::string> Model::optional_file(const std::string& name) {
  // A model that does not exist at all has to fail, and not seem to lack this one file.
  if (!is_folder()) file("config.json");
  const std::string note = concat(repository_, "/.no_exist/", snapshot_, "/", name);
  std::error_code ignored;
  if (!is_folder() && fs::exists(note, ignored) && !fs::exists(snapshot_path(name), ignored)) return std::nullopt;
  try {
    return file(name);
  } catch (const Failure& failure) {
    if (failure.error().fault != Fault::kNotFound) throw;
    if (!is_folder() && !settings_.offline) leave_note(note);
    return std::nullopt;
  }
}

std::string Model::fetch_with_retries(const std::string& name) {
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

std::string Model::fetch(const std::string& name) {
  create_folder(repository_ + "/blobs");
  const RemoveOnExit draft{concat(repository_, "/blobs/", hex(Random::from_entropy().next()), ".incomplete")};
  const auto get = [&](const std::string& revision) -> Result<Download> {
    const std::string url = concat(settings_.endpoint, "/", id_, "/resolve/", revision, "/", name);
    const Result<Download> head = look_up(url, settings_, stop_);
    if (!head) return head.error();
    log::info(concat("downloading ", name, " of ", id_));
    Result<Download> reply = download(url, draft.path, settings_, stop_);
    if (!reply) return reply;
    return Download{is_digest(reply->digest) ? reply->digest : head->digest,
                    is_commit(reply->commit) ? reply->commit : head->commit};
  };
  const std::string pinned = pinned_digest(name);
  Result<Download> reply = get(snapshot_.empty() ? revision_ : snapshot_);
  // Some mirrors serve only branches. The file is used if it has the pinned checksum, or is of the same commit.
  const bool is_declined =
      !reply && (reply.error().fault == Fault::kNotFound || reply.error().fault == Fault::kBadConfig);
  if (is_declined && !pinned.empty()) {
    reply = get("main");
  } else if (is_declined && is_commit(snapshot_) && snapshot_ != revision_) {
    Result<Download> by_name = get(revision_);
    if (!by_name || by_name->commit == snapshot_) reply = std::move(by_name);
  }
  const Download got = std::move(reply).or_throw();

  const std::string digest = pinned.empty() ? got.digest : pinned;
  if (is_digest(digest) && !matches(draft.path, digest)) {
    fail(Fault::kUpstream, concat("cannot download ", name, " of ", id_), "what arrived does not match its checksum",
         "check HF_ENDPOINT and any proxy on the way, or name a folder that holds the model");
  }
  const bool has_hubs_name = is_digest(got.digest) && (got.digest == digest || matches(draft.path, got.digest));
  const std::string blob_name = has_hubs_name ? got.digest : sha256_of_file(draft.path);
  const std::string before = repository_;
  if (snapshot_.empty()) choose_snapshot(got.commit);
  const fs::path path = snapshot_path(name);
  const std::string blob = concat(repository_, "/blobs/", blob_name);
  create_folder(path.parent_path());
  std::error_code problem;
  if (repository_ == before) {
    fs::rename(draft.path, blob, problem);
  } else {
    replace_file(blob, {MappedFile(draft.path).bytes()});  // The two caches may be on different file systems.
  }
  const RemoveOnExit link{concat(repository_, "/blobs/", hex(Random::from_entropy().next()), ".incomplete")};
  if (!problem) fs::create_symlink("../../blobs/" + blob_name, link.path, problem);
  if (!problem) fs::rename(link.path, path, problem);
  if (problem)
    fail(Fault::kSystem, "cannot write " + path.string(), problem.message(), "check the folder's permissions");
  return path;
}

void Model::choose_snapshot(const std::string& commit) {
  const std::string reference = concat(repository_, "/refs/", revision_);
  std::error_code ignored;
  if (stored_commit() == kInventedCommit) {
    fs::remove(reference, ignored);
    fs::remove_all(concat(repository_, "/snapshots/", kInventedCommit), ignored);
    fs::remove_all(concat(repository_, "/.no_exist/", kInventedCommit), ignored);
  }
  if (is_commit(commit)) {
    replace_file(reference, {commit});
    snapshot_ = commit;
    return;
  }
  repository_ = own_repository();
  snapshot_ = revision_;
}

}  // namespace reckon::hub
