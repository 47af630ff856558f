#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/net.h"
#include "tests/support/process.h"

namespace profd::test {

// Runs pyroscope_receiver.py with a certificate made for the occasion.
class PyroscopeReceiver {
 public:
  explicit PyroscopeReceiver(const std::string& authorization, const Command& first_statuses = {},
                             int most_series = 5000) {
    setenv("no_proxy", "127.0.0.1", 1);
    OutputOf({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-days", "1", "-subj", "/CN=receiver",
              "-addext", "subjectAltName=IP:127.0.0.1", "-out", CaFile(), "-keyout", dir_.Path("key.pem")});
    process_.emplace(
        Concat({"/usr/bin/python3", SourcePath("tests/support/pyroscope_receiver.py"), std::to_string(port_), CaFile(),
                dir_.Path("key.pem"), authorization, std::to_string(most_series)},
               first_statuses));
    if (!process_->WaitForOutput("listening")) throw std::runtime_error(process_->Err());
  }

  std::string Url() const { return "https://127.0.0.1:" + std::to_string(port_); }
  std::string CaFile() const { return dir_.Path("certificate.pem"); }

  // Each stack starts with the labels of its series, as NAME=VALUE. Values are nanoseconds or bytes.
  Folded Accepted() const {
    const std::string lines = process_->Out();
    return ParseFolded(lines.substr(0, lines.rfind('\n') + 1));
  }

 private:
  TempDir dir_;
  int port_ = FreePort();
  std::optional<Child> process_;
};

}  // namespace profd::test
