#pragma once

#include <string>

namespace profd::test {

// A TCP port on 127.0.0.1 that nothing used a moment ago.
int FreePort();

bool PortAnswers(int port);
bool SocketAnswers(const std::string& path);

}  // namespace profd::test
