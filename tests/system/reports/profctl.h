#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {

inline Outcome Profctl(const Command& arguments, const RunOptions& options = {}) {
  return RunCommand(Concat({ProfctlPath()}, arguments), options);
}

// Of a command that must succeed.
inline std::string ProfctlOutput(const Command& arguments) { return OutputOf(Concat({ProfctlPath()}, arguments)); }

// `profctl record -F 499 -- waits 1`, kept from version 1 of the encoding, which every later profctl must read.
inline std::string KeptRecording() { return SourcePath("tests/system/reports/waits-v1.pprof"); }

// Throws if the report has no such row.
inline nlohmann::json RowOf(const std::string& report, const std::string& name, const std::string& key = "name") {
  const nlohmann::json parsed = nlohmann::json::parse(report);
  for (const nlohmann::json& row : parsed.at("rows")) {
    if (row.at(key) == name) return row;
  }
  throw std::runtime_error("there is no row '" + name + "' in " + report.substr(0, 2000));
}

}  // namespace profd::test
