#include "store/valkey.h"

#include <hiredis/hiredis.h>

#include "base/text.h"

namespace reckon::store {
namespace {

constexpr timeval kPatience{1, 0};

[[noreturn]] void give_up(const std::string& cause) {
  fail(Fault::kUpstream, "cannot use Valkey", cause, "check that it runs, and the settings under `valkey`");
}

// hiredis refuses replies that are nested over seven deep.
Valkey::Reply convert(const redisReply& reply) {
  Valkey::Reply converted{reply.str != nullptr ? std::string(reply.str, reply.len) : ""};
  if (reply.type == REDIS_REPLY_ERROR) give_up("it answers " + quote(converted.text));
  for (size_t i = 0; i < reply.elements; ++i) converted.items.push_back(convert(*reply.element[i]));
  return converted;
}

}  // namespace

Valkey::Valkey(const HostPort& address, const std::string& username, const std::string& password)
    : context_(redisConnectWithTimeout(address.host.c_str(), address.port, kPatience), redisFree) {
  if (!context_ || context_->err != 0) give_up(context_ ? context_->errstr : "there is no memory");
  redisSetTimeout(context_.get(), kPatience);
  if (!password.empty()) run({username.empty() ? Command{"AUTH", password} : Command{"AUTH", username, password}});
}

std::vector<Valkey::Reply> Valkey::run(const std::vector<Command>& commands) {
  for (const Command& command : commands) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), sizes.data());
  }
  std::vector<Reply> replies;
  while (replies.size() < commands.size()) {
    void* reply = nullptr;
    if (redisGetReply(context_.get(), &reply) != REDIS_OK) give_up(context_->errstr);
    const std::unique_ptr<void, void (*)(void*)> owner(reply, freeReplyObject);
    replies.push_back(convert(*static_cast<redisReply*>(reply)));
  }
  return replies;
}

}  // namespace reckon::store
