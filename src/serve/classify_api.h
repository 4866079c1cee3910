// The paper's classify API, /api/v1/classify/..., in the shapes of vLLM's Semantic Router.
#pragma once

#include "net/request.h"
#include "router/router.h"
#include "router/steps.h"

namespace reckon::serve {

constexpr std::string_view kClassifyTasks[] = {"intent", "pii", "security", "batch", "combined"};

net::Task<router::Answer> answer_classify(const router::Snapshot& snapshot, net::Loop& loop, std::string task,
                                          std::string body);

}  // namespace reckon::serve
