#include "daemon/binary/flaw.h"

namespace profd {

Flaw FlawOf(const Error& error) {
  if (error.code == ENOEXEC) return Flaw::kNotElf;
  return error.code == EACCES || error.code == EPERM ? Flaw::kForbidden : Flaw::kGone;
}

BinaryReport ExplainFlaw(Flaw flaw, std::string_view path, std::string_view build_id) {
  const auto report = [&](std::string problem, std::string fix) {
    return BinaryReport{std::string(path), std::move(problem), std::move(fix)};
  };
  switch (flaw) {
    case Flaw::kNone:
      break;
    case Flaw::kStripped:
      if (path == "[vdso]")
        return report("the kernel names only its entry points", "install the kernel's debug package");
      if (build_id.empty()) return report("it is stripped, and has no debug file", "do not strip it");
      return report(fmt::format("it is stripped, and no debug file has its build ID, {}", build_id),
                    "install its debug package, or set symbols.debuginfod_urls");
    case Flaw::kTruncated:
      return report("it is cut short, and its symbols are lost", "install it again");
    case Flaw::kSourceTooLarge:
      return report("its debug information is too large for inlined frames and lines",
                    "raise limits.memory, or run objcopy --decompress-debug-sections on its debug file");
    case Flaw::kNotElf:
      return report("it is not a valid 64-bit x86 ELF file", "");
    case Flaw::kChanged:
      return report("it was overwritten after it was mapped", "replace programs by renaming, or restart the process");
    case Flaw::kGone:
      return report("it was deleted or replaced, and its process ended, before it could be opened",
                    "keep the file for a second after its process ends");
    case Flaw::kForbidden:
      return report(
          "profd may not read it",
          "give profd CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH; mount FUSE with allow_other, NFS with no_root_squash");
    case Flaw::kHung:
      return report("reading it took too long", "check that its file system answers");
    case Flaw::kCrashed:
      return report("reading it crashed, or took too much memory", "check it with readelf, or raise limits.memory");
    case Flaw::kNoReader:
      return report("no reader process could be started", "see profd's log, and check its limit on tasks");
  }
  return report("", "");
}

}  // namespace profd
