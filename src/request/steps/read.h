// Takes in a request's body, and reads what the later steps need from it.
#pragma once

#include "net/request.h"
#include "request/request.h"

namespace reckon::request {

// For a request that is refused by its head. A small body is still read, so that the connection stays usable.
net::Task<> discard_body(const Request& request, net::Downstream& client);

// From then on, the request is cancelled if the client leaves. Whoever owns the client must stop watching it.
net::Task<Result<std::string>> receive_body(Request& request, net::Downstream& client);

// Whether reading or editing this many bytes on a network thread would show in the thread's other streams.
bool is_slow_to_edit(const Request& request, size_t bytes);
bool is_slow_to_read(const Request& request, size_t bytes);

// Runs the work on this thread, or on another if it is slow for a body of this size.
net::Task<> run_by_size(Request& request, size_t bytes, const std::function<void()>& work);

// A parsed copy of a body that has passed the limits, with some members changed.
std::unique_ptr<api::RequestBody> with_changes(const Request& request, const api::RequestBody& body,
                                               const api::BodyChanges& changes);

// Decompresses and parses the body. Gives the refusal, if there is one.
std::optional<Answer> parse_body(Request& request, std::string bytes);

// Finds whose cache the prompt belongs in, its session and the person's question, and classifies that question.
void read_conversation(Request& request);

}  // namespace reckon::request
