// The paper's classify API, /api/v1/classify/..., in the shapes of vLLM's Semantic Router.
#pragma once

#include "net/request.h"
#include "request/answers.h"
#include "request/router.h"

namespace reckon::admin {

constexpr std::string_view kClassifyTasks[] = {"intent", "pii", "security", "batch", "combined"};

net::Task<request::Answer> answer_classify(const request::Snapshot& snapshot, net::Loop& loop, std::string task,
                                           std::string body);

}  // namespace reckon::admin
