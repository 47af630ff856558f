#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <iostream>
#include <span>

#include "cli/common/command.h"
#include "profd/base/log.h"

namespace profd::cli {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

constexpr const char* kOverview = R"(Examples:
  sudo profctl record -- make -j8        profile one command
  profctl why                            what stands out
  profctl top                            what is hot now
  profctl top --type blocked             what is waited for
  profctl dump --since 1h -o hour.html   a flame graph of the last hour

`profctl COMMAND --help` lists a command's options.)";

struct DeclaredCommand {
  std::unique_ptr<Command> command;
  Options options;
  CLI::App* parser = nullptr;
};

void AddToParser(CLI::App& parser, const Option& option) {
  const auto set = [&option](std::string_view text) {
    if (const auto done = option.set(text); !done) {
      throw CLI::ValidationError(option.names.substr(option.names.rfind(',') + 1), done.error().message);
    }
  };
  CLI::Option* added = nullptr;
  if (option.value_name.empty()) {
    added = parser.add_flag_callback(option.names, [set] { set("1"); }, option.help)->disable_flag_override();
  } else {
    const auto set_each = [set](const CLI::results_t& texts) {
      std::ranges::for_each(texts, set);
      return true;
    };
    added = parser.add_option(option.names, set_each, option.help)->type_name(option.value_name);
    if (added->nonpositional()) added->take_all();
  }
  added->required(option.required)->group(option.group);
}

void AddGlobals(CLI::App& parser, Globals& globals) {
  const auto set_socket = [&globals](std::string_view path) {
    globals = {.socket = std::string(path), .socket_given = true};
    return true;
  };
  parser
      .add_option(
          "--socket", [set_socket](const CLI::results_t& texts) { return set_socket(texts.back()); },
          fmt::format("The daemon's socket ({})", kDefaultSocket))
      ->type_name("PATH");
}

void Declare(CLI::App& app, const CommandInfo& info, Globals& globals, DeclaredCommand& declared) {
  declared.command = info.create();
  declared.command->Declare(declared.options);
  declared.parser = app.add_subcommand(std::string(info.name), std::string(info.summary))->group("Commands");
  declared.parser->footer(fmt::format("Examples:\n{}", info.examples.substr(0, info.examples.rfind('\n'))));
  for (const Option& option : declared.options.list()) AddToParser(*declared.parser, option);
  AddGlobals(*declared.parser, globals);
}

int ReportUsage(std::string_view message, const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  Log(LogLevel::kError, "{} (see `profctl {}--help`)", message, chosen.empty() ? "" : chosen.front()->get_name() + " ");
  return kUsageStatus;
}

Result<int> RunDeclared(DeclaredCommand& declared, const Globals& globals, std::span<char*> command_line) {
  std::vector<std::string>* target = declared.options.command_line();
  if (const auto extra = declared.parser->remaining(); !extra.empty()) {
    const bool is_option = extra.front().starts_with('-');
    return FailUsage("{} '{}'{}", is_option ? "unknown option" : "unexpected argument", extra.front(),
                     target != nullptr && !is_option ? ": put -- before a command to run" : "");
  }
  if (!command_line.empty()) {
    if (target == nullptr) return FailUsage("this command runs no other, so it takes no --");
    if (command_line.size() == 1) return FailUsage("a command to run must follow --");
    target->assign(command_line.begin() + 1, command_line.end());
  }
  return declared.command->Run(globals);
}

int Run(std::span<char*> arguments) {
  CLI::App app("Shows where a Linux machine's time goes: running, waiting for a CPU, and blocked.", "profctl");
  app.set_version_flag("--version", "profctl " PROFD_VERSION);
  app.allow_extras()->require_subcommand(0, 1)->footer(kOverview);
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  Globals globals;
  AddGlobals(app, globals);
  std::ranges::sort(Commands(), {}, &CommandInfo::name);
  std::vector<DeclaredCommand> commands(Commands().size());
  for (size_t i = 0; i < commands.size(); ++i) Declare(app, Commands()[i], globals, commands[i]);

  const auto divider = std::ranges::find(arguments, std::string_view("--"));
  try {
    app.parse(static_cast<int>(divider - arguments.begin()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : ReportUsage(error.what(), app);
  }
  if (const auto extra = app.remaining(); !extra.empty()) {
    return ReportUsage(fmt::format("'{}' is not a command, and a command's options follow it", extra.front()), app);
  }
  const auto chosen = std::ranges::find_if(commands, [](const DeclaredCommand& one) { return one.parser->parsed(); });
  if (chosen == commands.end()) {
    std::cerr << app.help();
    return kUsageStatus;
  }

  const Result<int> status = RunDeclared(*chosen, globals, {divider, arguments.end()});
  if (status) return *status;
  if (status.error().code == kUsageError) return ReportUsage(status.error().message, app);
  Log(LogLevel::kError, "{}", status.error().message);
  return kFailureStatus;
}

}  // namespace
}  // namespace profd::cli

int main(int argc, char** argv) {
  try {
    return profd::cli::Run({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    profd::WriteLog(profd::LogLevel::kError, error.what());
    return profd::cli::kFailureStatus;
  }
}
