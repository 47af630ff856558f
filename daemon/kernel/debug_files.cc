#include "daemon/kernel/debug_files.h"

#include <elf.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "profd/base/file.h"
#include "profd/base/text.h"
#include "profd/profile/dictionary.h"

namespace profd::kernel {

std::string BuildIdInNotes(std::string_view notes) {
  const auto padded = [](size_t size) { return (size + 3) & ~size_t{3}; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t content = sizeof note + padded(note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz).starts_with(ELF_NOTE_GNU)) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(notes.data() + content);
      return fmt::format("{:02x}", fmt::join(bytes, bytes + note.n_descsz, ""));
    }
    notes.remove_prefix(std::min(notes.size(), content + padded(note.n_descsz)));
  }
  return {};
}

ModuleFiles ModuleFilesIn(std::string_view modules_dep) {
  ModuleFiles files;
  // "kernel/drivers/md/dm-mod.ko.xz: DEPENDENCIES"
  for (const std::string_view line : Split(modules_dep, '\n')) {
    const std::string_view stem = line.substr(0, line.rfind(".ko", line.find(':')));
    std::string name(stem.substr(stem.rfind('/') + 1));
    std::ranges::replace(name, '-', '_');
    files.emplace(std::move(name), fmt::format("{}.ko", stem));
  }
  return files;
}

KernelDebugFinder::KernelDebugFinder(std::vector<std::string> debug_directories)
    : directories_(std::move(debug_directories)) {
  utsname system{};
  uname(&system);
  release_ = system.release;
  module_files_ = ModuleFilesIn(ReadFile(fmt::format("/lib/modules/{}/modules.dep", release_)).value_or(""));
}

std::vector<std::string> KernelDebugFinder::Candidates(std::string_view module, std::string_view build_id) const {
  const std::string modules = "/lib/modules/" + release_;
  std::vector<std::string> places;
  if (module == kKernelModule) {
    places = {"/boot/vmlinux-" + release_, modules + "/vmlinux", modules + "/build/vmlinux"};
  } else if (const auto file = module_files_.find(module); file != module_files_.end()) {
    places = {fmt::format("{}/{}", modules, file->second)};
  }
  std::vector<std::string> paths;
  for (const std::string& directory : directories_) {
    paths.push_back(fmt::format("{}/.build-id/{}/{}.debug", directory, build_id.substr(0, 2), build_id.substr(2)));
    for (const std::string& place : places) {
      paths.push_back(directory + place);
      paths.push_back(fmt::format("{}{}.debug", directory, place));
    }
  }
  // Last, as it is usually stripped. One that was built here often is not.
  paths.insert(paths.end(), places.begin(), places.end());
  return paths;
}

KernelDebugFile KernelDebugFinder::Find(std::string_view module) const {
  const std::string notes =
      module == kKernelModule ? "/sys/kernel/notes" : fmt::format("/sys/module/{}/notes/.note.gnu.build-id", module);
  KernelDebugFile file{.build_id = BuildIdInNotes(ReadFile(notes).value_or(""))};
  if (file.build_id.empty()) return file;
  file.paths = Candidates(module, file.build_id);
  std::erase_if(file.paths, [](const std::string& path) { return access(path.c_str(), F_OK) != 0; });
  return file;
}

}  // namespace profd::kernel
