#include <sys/stat.h>
#include <unistd.h>

#include <exception>

#include "base/report.h"
#include "network/gateway/bridge/worker.h"
#include "network/gateway/gateway.h"
#include "network/gateway/supervisor.h"
#include "protocol/bridge_wire.h"

int main(int count, char** words) {
  if (count > 1 && words[1] == corral::protocol::kBridgeWorker) {
    corral::network::run_bridge_worker({words + 2, words + count});
  }
  struct stat channel {};
  if (fstat(corral::protocol::kGatewayChannelFd, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
    corral::report("corral-gateway is a part of corral, which starts it when it is needed");
    return corral::kExitRefused;
  }
  try {
    corral::network::run_gateway(count > 1 && words[1] == corral::protocol::kWillIntercept);
  } catch (const std::exception& error) {
    corral::network::tell_supervisor(corral::protocol::wire::Fatal{error.what()});
  }
  _exit(1);
}
