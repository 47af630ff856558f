#include <algorithm>
#include <filesystem>

#include "cli/commands/render.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "cli/common/select_options.h"
#include "profd/base/calendar.h"
#include "profd/base/log.h"
#include "profd/flame/live_page.h"

namespace profd::cli::commands {

enum class DumpValue : uint8_t { kTime, kSamples };
constexpr auto NamesOf(DumpValue) { return std::to_array<std::string_view>({"time", "samples"}); }

namespace {

class DumpCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddChoice<FileFormat>("--format", "FORMAT", format_,
                                  "folded, pprof, svg, html, speedscope or trace; by default from -o, or folded");
    options.AddText("-o,--output", "FILE", output_, "Write here, and not to standard output");
    options.AddFlag("--threads", drawing_.threads, "Put the thread's name after the process");
    options.AddFlag("--lines", drawing_.lines, "Add files and lines, which a recording has");
    options.AddFlag("--wakers", drawing_.wakers, "Add who ended each wait, with its stack");
    options.AddChoice<DumpValue>("--value", "VALUE", value_, "time (microseconds; the default) or samples");
    options.AddFlag("--killed", killed_, "Write the memory of the OOM killer's last victim");
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    auto query = select_.Query();
    PROFD_TRY(query);
    const FileFormat format = format_.value_or(FormatOfPath(output_).value_or(FileFormat::kFolded));
    query->selection = ForFormat(query->selection, format, select_.type_is_default);
    const auto output = OpenOutput(output_, format);
    PROFD_TRY(output);
    auto source = ProfileSource::Open(globals, select_.input);
    PROFD_TRY(source);
    if (select_.type_is_default) source->FitType(query->selection);
    if (killed_) PROFD_TRY(source->NarrowToLastKill(*query));
    // A recording takes its title from the whole dictionary.
    if (format != FileFormat::kPprof) source->ExpectOneFetch();
    const auto fetched = FetchAndExplain(*source, *query);
    PROFD_TRY(fetched);

    Log(LogLevel::kInfo, "{}", Headline(*fetched, query->selection.type));
    ExplainMissingDetail(*fetched);
    if (format == FileFormat::kTrace) PROFD_TRY(ExplainTimes(*fetched, source->daemon() != nullptr));
    drawing_.title = select_.input == "-" ? "" : std::filesystem::path(select_.input).filename();
    drawing_.selection = query->selection;
    drawing_.count_samples = value_ == DumpValue::kSamples;
    const bool lists_threads = format == FileFormat::kHtml && !fetched->threads().empty();
    source->ExpectOneFetch();
    const Result<Profile> threads = lists_threads ? source->Fetch(ThreadTableQuery(*query, fetched->info)) : Profile();
    PROFD_TRY(threads);
    drawing_.thread_table = &*threads;
    PROFD_TRY(output->WritePieces([&](const WritePiece& write) { return Render(*fetched, format, drawing_, write); }));
    if (!output_.empty() && output_ != "-") Log(LogLevel::kInfo, "Wrote {} as {}.", output_, NameOf(format));
    return 0;
  }

 private:
  static Result<> ExplainTimes(const Profile& profile, bool of_daemon) {
    WallTime first = WallTime::max();
    for (const Event& event : profile.events.list()) {
      if (event.kind == EventKind::kSample || event.kind == EventKind::kWait) first = std::min(first, event.start);
      if (event.kind != EventKind::kMomentsThinned) continue;
      Log(LogLevel::kInfo,
          "There were too many samples and waits to keep the time of each, so the trace has only some.");
    }
    if (profile.samples().empty() || !of_daemon) {
      if (first != WallTime::max() || profile.samples().empty()) return {};
      return Fail("its samples have no times: `profctl record` keeps them");
    }
    if (first == WallTime::max()) {
      return Fail(
          "the daemon keeps the times of samples for about a minute: `profctl stalls` has the long waits of this "
          "range");
    }
    if (first - profile.info.range.start > std::chrono::seconds(1)) {
      Log(LogLevel::kInfo, "The trace starts at {}. The daemon keeps the times of samples for about a minute.",
          FormatLocalTime(first));
    }
    return {};
  }

  void ExplainMissingDetail(const Profile& profile) const {
    if (profile.samples().empty()) return;
    if (drawing_.wakers && select_.selection.type == TypeChoice::kCpu &&
        std::ranges::all_of(profile.samples(), [](const Sample& one) { return one.key.waker == TaskId::kNone; })) {
      Log(LogLevel::kWarning, "only waits have wakers: add --type blocked");
    }
    const auto has_line = [&](const Sample& sample) {
      return std::ranges::any_of(profile.names[sample.key.stack],
                                 [&](FrameId frame) { return profile.names[frame].line != 0; });
    };
    if (drawing_.lines && std::ranges::none_of(profile.samples(), has_line)) {
      Log(LogLevel::kWarning, "there are no lines here: `profctl record` keeps them, for code with debug information");
    }
  }

  SelectOptions select_;
  std::optional<FileFormat> format_;
  std::string output_;
  FlameOptions drawing_;
  DumpValue value_ = DumpValue::kTime;
  bool killed_ = false;
};

const Registration<DumpCommand> kDump("dump", "Write stacks as folded text, pprof or a flame graph",
                                      "  profctl dump --since 10m -o last.html\n"
                                      "  profctl dump --unit nginx --format pprof -o nginx.pprof\n"
                                      "  profctl dump --type blocked --wakers --comm postgres\n"
                                      "  profctl dump --input run.pprof -o run.trace.json\n"
                                      "  profctl dump --input run.pprof --lines --focus '^parse'\n");

}  // namespace
}  // namespace profd::cli::commands
