#pragma once

#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {

// Where `profctl func --json` writes, and what it wrote.
class FuncReport {
 public:
  Command CommandFor(const std::string& name, const Command& target) const {
    return Concat({ProfctlPath(), "func", name, "--json", "-o", dir_.Path("report.json")}, target);
  }

  nlohmann::json Read() const { return nlohmann::json::parse(ReadText(dir_.Path("report.json"))); }

  nlohmann::json Function(const std::string& name) const {
    const nlohmann::json report = Read();
    for (const nlohmann::json& function : report.at("functions")) {
      if (function.at("name") == name) return function;
    }
    throw std::runtime_error(name + " is not in " + report.dump(2));
  }

 private:
  TempDir dir_;
};

}  // namespace profd::test
