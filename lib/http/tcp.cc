#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <charconv>

#include "profd/http/server.h"

namespace profd {
namespace {

using AddressInfo = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// Null unless the host is a numeric address.
AddressInfo ToAddressInfo(const TcpAddress& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found) != 0) found = nullptr;
  return {found, freeaddrinfo};
}

}  // namespace

Result<TcpAddress> ParseTcpAddress(std::string_view text) {
  const Failure invalid = Fail("'{}' is not an IP address and port, such as 127.0.0.1:14099 or [::1]:14099", text);
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return invalid;
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) host = "0.0.0.0";
  if (host == "localhost") host = "127.0.0.1";

  TcpAddress address{.host = std::string(host)};
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), address.port);
  if (error != std::errc() || end != text.end() || !ToAddressInfo(address)) return invalid;
  return address;
}

std::string FormatTcpAddress(const TcpAddress& address) {
  if (address.host.find(':') != std::string::npos) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

Result<UniqueFd> ListenTcp(const TcpAddress& address) {
  const std::string operation = "cannot listen on " + FormatTcpAddress(address);
  const AddressInfo info = ToAddressInfo(address);
  if (!info) return FailErrno(operation, EINVAL);
  UniqueFd listener(socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener.get(), info->ai_addr, info->ai_addrlen) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    return FailErrno(operation);
  }
  return listener;
}

uint16_t ListeningPort(const UniqueFd& listener) {
  sockaddr_in6 address{};  // the port has the same place in an IPv4 address
  socklen_t size = sizeof(address);
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace profd
