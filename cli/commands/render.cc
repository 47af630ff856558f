#include "cli/commands/render.h"

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <utility>

#include "cli/common/command.h"
#include "profd/flame/trace.h"
#include "profd/format/folded.h"
#include "profd/format/pprof.h"

namespace profd::cli::commands {
namespace {

FoldedOptions ForFolded(const FlameOptions& options) {
  return {options.threads, options.lines, options.wakers, options.count_samples};
}

}  // namespace

std::optional<FileFormat> FormatOfPath(std::string_view path) {
  constexpr auto kExtensions = std::to_array<std::pair<std::string_view, FileFormat>>({
      {".folded", FileFormat::kFolded},
      {".collapsed", FileFormat::kFolded},
      {".txt", FileFormat::kFolded},
      {".pprof", FileFormat::kPprof},
      {".prof", FileFormat::kPprof},
      {".pb", FileFormat::kPprof},
      {".pb.gz", FileFormat::kPprof},
      {".pprof.gz", FileFormat::kPprof},
      {".svg", FileFormat::kSvg},
      {".html", FileFormat::kHtml},
      {".htm", FileFormat::kHtml},
      {".trace", FileFormat::kTrace},
      {".trace.json", FileFormat::kTrace},
      {".json", FileFormat::kSpeedscope},
      {".speedscope", FileFormat::kSpeedscope},
  });
  for (const auto& [extension, format] : kExtensions) {
    if (boost::iends_with(path, extension)) return format;
  }
  return std::nullopt;
}

Result<OutputFile> OpenOutput(const std::string& path, FileFormat format) {
  auto output = OutputFile::Open(path);
  if (output && format == FileFormat::kPprof && output->IsTerminal()) {
    return FailUsage("pprof is binary, and would garble the terminal: add -o FILE, or redirect it");
  }
  return output;
}

Selection ForFormat(Selection selection, FileFormat format, bool type_is_default) {
  if (format == FileFormat::kPprof && Includes(selection.type, SampleType::kBlocked))
    selection.events = kStalls | kLives;
  if (format != FileFormat::kTrace) return selection;
  selection.events = kMoments | kLives;
  if (type_is_default) selection.type = TypeChoice::kWall;
  return selection;
}

Result<> Render(const Profile& profile, FileFormat format, const FlameOptions& options, const WritePiece& write) {
  switch (format) {
    case FileFormat::kPprof:
      // Totals beside a part of each thread's samples would be read back as time that was not sampled.
      return write(
          WritePprof(profile, {.type = options.selection.type, .thread_totals = !SplitsThreads(options.selection)}));
    case FileFormat::kSvg:
      return write(FlameSvg(profile, options));
    case FileFormat::kHtml:
      return WriteFlameHtml(profile, options, write);
    case FileFormat::kSpeedscope:
      return write(FlameSpeedscope(profile, options));
    case FileFormat::kTrace:
      return write(WriteTrace(profile, options));
    case FileFormat::kFolded:
      break;
  }
  return WriteFolded(profile, ForFolded(options), write);
}

}  // namespace profd::cli::commands
