#pragma once

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <optional>

#include "tests/support/cgroup.h"
#include "tests/support/files.h"

namespace profd::test {

// Debian's PostgreSQL on a socket of its own, with one row in the table `stock`.
class Postgres {
 public:
  static bool Installed() { return Exists(Program("postgres")); }

  explicit Postgres(const Cgroup& cgroup) {
    std::filesystem::permissions(dir_.path(), std::filesystem::perms::all);
    const RunOptions nobody = {.directory = dir_.path(), .user = kNobody};
    OutputOf({Program("initdb"), "--no-sync", "--locale=C", "--auth=trust", "-U", "test", "data"}, nobody);
    server_.emplace(cgroup.Start({Program("postgres"), "-D", "data", "-F", "-h", "", "-k", dir_.path()}, nobody));
    EXPECT_TRUE(server_->WaitForOutput("ready to accept"));
    OutputOf(Psql({"-c", "create table stock as select 1 as n"}));
  }
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres() {
    server_->Signal(SIGQUIT);  // so that it removes its shared memory
    server_->Wait();
  }

  Command Psql(const Command& arguments = {}) const {
    return Concat({Program("psql"), "-XAt", "-h", dir_.path(), "-U", "test", "postgres"}, arguments);
  }

  // The first session holds the row, having printed its server's pid, and four queue for it.
  std::vector<Child> QueueForTheRow() const {
    std::vector<Child> sessions;
    sessions.emplace_back(Psql(), RunOptions{.interactive = true})
        .Send("select pg_backend_pid(); begin; update stock set n = 2;\n");
    EXPECT_TRUE(sessions.front().WaitForOutput("UPDATE 1"));
    for (int i = 0; i < 4; ++i) sessions.emplace_back(Psql({"-c", "update stock set n = 3"}));
    EXPECT_TRUE(
        WaitUntil([&] { return OutputOf(Psql({"-c", "select count(*) from pg_locks where not granted"})) == "4\n"; }));
    return sessions;
  }

 private:
  static std::string Program(const std::string& name) { return FirstMatch("/usr/lib/postgresql/*/bin/" + name); }

  TempDir dir_;
  std::optional<Child> server_;
};

}  // namespace profd::test
