#include "daemon/kernel/source_frames.h"

#include <fmt/format.h>

namespace profd::kernel {
namespace {

// A developer can load a new build every few seconds, for weeks.
constexpr size_t kMostKernelDebugFiles = 1024;

}  // namespace

FrameId KernelSourceFrames::PlainFrame(const KernelStackOutline::Entry& entry) {
  if (!entry.marker.empty()) return names_.InternMarker(entry.marker);
  const std::string_view function = entry.location.function;
  const std::string_view module = entry.location.module;
  const KernelDebugFile* debug = entry.location.debug;
  // An offset would give away the address, and would make a frame of every instruction.
  const std::string unnamed = module == kUnknownModule ? std::string(module) : fmt::format("[{}]", module);
  return names_.Intern(Frame{.function = names_.Intern(function.empty() ? unnamed : function),
                             .module = names_.Intern(module),
                             .kind = FrameKind::kKernel,
                             .unnamed = function.empty(),
                             .build_id = names_.Intern(debug == nullptr ? std::string_view() : debug->build_id)});
}

symbols::Lookup<std::span<const FrameId>> KernelSourceFrames::Ask(const KernelStackOutline::Entry& entry) {
  const KernelLocation& location = entry.location;
  if (binaries_ == nullptr || location.debug == nullptr || location.debug->paths.empty()) return {};
  if (entry.symbol.empty() || entry.address < location.function_address) return {};
  if (opened_.size() > kMostKernelDebugFiles) opened_.clear();
  const auto [file, added] = opened_.try_emplace(location.debug->build_id);
  if (added) file->second = binaries_->OpenKernelDebugFile(location.debug->paths, file->first);
  return binaries_->KernelFramesAt(file->second, location.module, entry.symbol,
                                   entry.address - location.function_address);
}

symbols::Lookup<std::vector<FrameId>> KernelSourceFrames::Of(const KernelStackOutline& outline) {
  symbols::Lookup<std::vector<FrameId>> result;
  std::vector<FrameId>& frames = result.value;
  for (const auto& entry : outline.entries) {
    const FrameId plain = PlainFrame(entry);
    const auto source = Ask(entry);
    result.pending |= source.pending;
    result.provisional |= source.provisional;
    if (source.value.empty()) {
      if (frames.empty() || frames.back() != plain || !names_[plain].unnamed) frames.push_back(plain);
      continue;
    }
    for (const FrameId id : source.value) {
      Frame frame = names_[id];
      frame.build_id = names_[plain].build_id;
      // The function keeps one name, with debug information and without.
      if (!frame.inlined) frame.function = names_[plain].function;
      frames.push_back(names_.Intern(frame));
    }
  }
  return result;
}

}  // namespace profd::kernel
