#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/common/output_file.h"
#include "profd/flame/flame.h"
#include "profd/profile/profile.h"

namespace profd::cli::commands {

enum class FileFormat : uint8_t { kFolded, kPprof, kSvg, kHtml, kSpeedscope, kTrace };
constexpr auto NamesOf(FileFormat) {
  return std::to_array<std::string_view>({"folded", "pprof", "svg", "html", "speedscope", "trace"});
}

// By the extension.
std::optional<FileFormat> FormatOfPath(std::string_view path);

// Also refuses to put a binary format on a terminal.
Result<OutputFile> OpenOutput(const std::string& path, FileFormat format);

// Has a selection keep the events that the format holds. A trace is of waits too, unless the user chose a type.
Selection ForFormat(Selection selection, FileFormat format, bool type_is_default);

// The profile was selected by `options.selection`.
Result<> Render(const Profile& profile, FileFormat format, const FlameOptions& options, const WritePiece& write);

}  // namespace profd::cli::commands
