#include "daemon/func/probed_process.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <filesystem>
#include <set>

#include "daemon/process/proc_files.h"
#include "daemon/sampler/libbpf_options.h"
#include "profd/base/pidfd.h"

namespace profd::func {
namespace {

constexpr int kReaderPollMs = 200;

}  // namespace

ProbedProcess::ProbedProcess(int32_t pid) : pid_(pid) {
  std::error_code gone;
  program_ = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), gone);
  Refresh();
}

bool ProbedProcess::HasExited() const {
  const UniqueFd process = OpenPidfd(pid_);
  pollfd exit{process.get(), POLLIN, 0};
  return !process || poll(&exit, 1, 0) > 0;
}

bool ProbedProcess::OutlivesMainThread() const {
  constexpr nlink_t kLinksWithOneThread = 3;
  char first = 0;
  struct stat threads{};
  return readlink(fmt::format("/proc/{}/exe", pid_).c_str(), &first, 1) < 0 && errno == ENOENT &&
         stat(fmt::format("/proc/{}/task", pid_).c_str(), &threads) == 0 && threads.st_nlink > kLinksWithOneThread;
}

void ProbedProcess::Refresh() {
  for (const process::Mapping& mapping : process::ReadMappings(pid_, pid_)) {
    if (!mapping.file || !mapping.file->path.starts_with('/')) continue;
    auto overlapping = mappings_.upper_bound(mapping.start);
    while (overlapping != mappings_.end() && overlapping->second.start < mapping.end) {
      overlapping = mappings_.erase(overlapping);
    }
    mappings_.emplace(mapping.end, mapping);
  }
}

symbols::MappedFile ProbedProcess::Describe(const process::Mapping& mapping) const {
  return {.pid = pid_,
          .tid = pid_,
          .start = mapping.start,
          .end = mapping.end,
          .device = mapping.file->device,
          .inode = mapping.file->inode,
          .mapped_at = mapping.seen_at,
          .path = mapping.file->path};
}

std::vector<symbols::MappedFile> ProbedProcess::Files() const {
  std::vector<symbols::MappedFile> files;
  std::set<std::pair<uint64_t, uint64_t>> seen;
  for (const auto& [end, mapping] : mappings_) {
    if (seen.emplace(mapping.file->device, mapping.file->inode).second) files.push_back(Describe(mapping));
  }
  return files;
}

const process::Mapping* ProbedProcess::MappingAt(uint64_t address) const {
  const auto found = mappings_.upper_bound(address);
  return found != mappings_.end() && found->second.start <= address ? &found->second : nullptr;
}

std::optional<uint64_t> ProbedProcess::AddressOf(const symbols::MappedFile& file, uint64_t file_offset) const {
  for (const auto& [end, mapping] : mappings_) {
    const bool same_file = mapping.file->device == file.device && mapping.file->inode == file.inode;
    const uint64_t into = file_offset - mapping.file_offset;
    if (same_file && into < end - mapping.start) return mapping.start + into;
  }
  return std::nullopt;
}

uint64_t ProbedProcess::ReadPointer(uint64_t address) const {
  uint64_t pointer = 0;
  const iovec to{&pointer, sizeof pointer};
  const iovec from{std::bit_cast<void*>(address), sizeof pointer};
  process_vm_readv(pid_, &to, 1, &from, 1, 0);
  return pointer;
}

Result<ProbeLink> ProbedProcess::AttachUprobe(bpf_program* program, uint64_t address, uint64_t cookie) const {
  const process::Mapping* mapping = MappingAt(address);
  if (mapping == nullptr) return Fail("the code is no longer mapped");
  // This link leads to the very file that is mapped, even if it is deleted or in a container.
  const std::string path = fmt::format("/proc/{}/map_files/{:x}-{:x}", pid_, mapping->start, mapping->end);
  bpf_uprobe_opts options;
  sampler::ClearOptions(options);
  options.bpf_cookie = cookie;
  ProbeLink link(
      bpf_program__attach_uprobe_opts(program, pid_, path.c_str(), mapping->FileOffsetOf(address), &options));
  if (!link) return FailErrno(fmt::format("attaching a uprobe to {}", mapping->file->path));
  return link;
}

std::vector<std::string> NameFunctionsAt(const std::vector<CodeAddress>& addresses) {
  std::vector<std::string> functions(addresses.size());
  Dictionary names;
  const auto binaries = symbols::Binaries::Create({}, names);
  if (!binaries) return functions;
  std::map<const process::Mapping*, symbols::BinaryId> opened;
  while (true) {
    bool pending = false;
    for (size_t i = 0; i < addresses.size(); ++i) {
      const auto& [process, address] = addresses[i];
      const process::Mapping* mapping = process->MappingAt(address);
      if (mapping == nullptr) continue;
      if (!opened.contains(mapping)) opened[mapping] = (*binaries)->Open(process->Describe(*mapping));
      const auto frames = (*binaries)->FramesAt(opened[mapping], mapping->FileOffsetOf(address));
      pending |= frames.pending;
      functions[i] = names[names[frames.value.front()].function];
    }
    if (!pending) return functions;
    (*binaries)->Flush();
    pollfd answers{(*binaries)->fd(), POLLIN, 0};
    poll(&answers, 1, kReaderPollMs);
    (*binaries)->Poll(MonoNow());
  }
}

}  // namespace profd::func
