#include "net/resolve.h"

#include <boost/asio/ip/tcp.hpp>
#include <set>

#include "base/text.h"
#include "net/loop_state.h"

namespace reckon::net {

using boost::asio::ip::tcp;

Task<Result<std::vector<std::string>>> resolve(Loop& loop, std::string name) {
  std::set<std::string> addresses[2];
  boost::system::error_code problem;
  tcp::resolver resolver(loop.state().io);
  auto start = [&](std::coroutine_handle<> coroutine) {
    resolver.async_resolve(name, "0", tcp::resolver::numeric_service, [&, coroutine](auto result, const auto& found) {
      problem = result;
      for (const auto& entry : found)
        addresses[entry.endpoint().address().is_v4() ? 0 : 1].insert(entry.endpoint().address().to_string());
      coroutine.resume();
    });
  };
  co_await Suspend(start);
  if (problem) co_return Error{Fault::kUpstream, "cannot look up " + quote(name), problem.message(), "check the name"};
  const std::set<std::string>& chosen = addresses[addresses[0].empty() ? 1 : 0];
  co_return std::vector(chosen.begin(), chosen.end());
}

}  // namespace reckon::net
