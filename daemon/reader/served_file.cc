#include "daemon/reader/served_file.h"

#include <sys/stat.h>
#include <zlib.h>

#include "daemon/reader/elf/kernel_module.h"

namespace profd::reader {
namespace {

constexpr size_t kMaxChecksummedSize = 1024 * kMiB;
constexpr size_t kMaxInnerFiles = 256;
constexpr int kMaxMisses = 4;

FileStamp CurrentStamp(int fd) {
  struct stat status{};
  fstat(fd, &status);
  return {static_cast<uint64_t>(status.st_size), StampTime(status.st_mtim.tv_sec, status.st_mtim.tv_nsec)};
}

uint32_t Checksum(const elf::ElfFile& file) {
  uLong crc = 0;
  for (size_t at = 0; at < file.bytes().size(); at += kMiB) {
    const std::string_view piece = file.bytes().substr(at, kMiB);
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    file.ReleasePages();
  }
  return static_cast<uint32_t>(crc);
}

bool IsLinkedBy(const elf::ElfFile& file, const elf::DebugLink& link) {
  // A stripped binary has the build ID of its debug file.
  if (elf::FindDwarfSection(file, "info") == nullptr && elf::FindDwarfSection(file, "str") == nullptr &&
      file.FindSection(".symtab") == nullptr) {
    return false;
  }
  if (!link.build_id.empty()) return file.BuildId() == link.build_id;
  return file.bytes().size() <= kMaxChecksummedSize && Checksum(file) == link.crc;
}

}  // namespace

ServedFile::ServedFile(UniqueFd file, const Request& attach, const ReaderSettings& settings)
    : settings_(settings), main_{std::move(file), attach.stamp}, build_id_(attach.text) {}

void ServedFile::AddCandidates(std::vector<UniqueFd> files) {
  for (UniqueFd& file : files) {
    const FileStamp stamp = CurrentStamp(file.get());
    (shared_.wanted ? shared_ : debug_).candidates.push_back({std::move(file), stamp});
  }
}

std::optional<elf::ElfFile> ServedFile::Choose(DebugSlot& slot, const elf::DebugLink& link) {
  for (Input& candidate : std::exchange(slot.candidates, {})) {
    candidate.stamp = CurrentStamp(candidate.file.get());
    Result<elf::ElfFile> file = elf::ElfFile::Open(candidate.file.get());
    if (!file || !IsLinkedBy(*file, link)) continue;
    slot.candidates.push_back(std::move(candidate));
    return std::move(*file);
  }
  return std::nullopt;
}

bool ServedFile::Changed() const {
  const auto changed = [](const Input& input) { return CurrentStamp(input.file.get()) != input.stamp; };
  return changed(main_) || std::ranges::any_of(debug_.candidates, changed) ||
         std::ranges::any_of(shared_.candidates, changed);
}

// Leaves either the tables, or in `reply` a flaw or a wanted file.
void ServedFile::Load(const Request& request, const std::function<void(size_t)>& make_room, Reply& reply) {
  // FUSE checks the user at every call, even on an open file.
  if (struct stat status{}; fstat(main_.file.get(), &status) != 0) {
    reply.flaw = Flaw::kForbidden;
    return;
  }
  const FileStamp stamp = CurrentStamp(main_.file.get());
  Result<elf::ElfFile> main = elf::ElfFile::Open(main_.file.get());
  const std::string build_id = main ? main->BuildId() : "";
  const bool only_touched = stamp.size == main_.stamp.size && !build_id.empty() && build_id == build_id_;
  if ((stamp != main_.stamp && !only_touched) || (!build_id_.empty() && build_id != build_id_)) {
    reply.flaw = !main && build_id_.empty() ? Flaw::kNotElf : Flaw::kChanged;  // a JIT keeps writing to its file
    return;
  }
  main_.stamp = stamp;
  build_id_ = build_id;
  const bool kernel = request.kind == Request::Kind::kKernelSource;
  if (main && kernel && main->header().e_type == ET_REL) {
    if (stamp.size > settings_.memory) {
      reply.flaw = Flaw::kSourceTooLarge;
      return;
    }
    make_room(stamp.size);
    main = elf::LinkModule(*main);
  }
  if (!main) {
    reply.flaw = Flaw::kNotElf;
    return;
  }

  const auto find = [&](DebugSlot& slot, WantedFile::Kind kind, const elf::DebugLink& link) {
    if (!std::exchange(slot.wanted, true)) reply.wanted = {kind, link.build_id, link.path.substr(0, kKiB)};
    std::optional<elf::ElfFile> chosen = Choose(slot, link);
    missing_id_ = chosen ? "" : link.build_id;
    return chosen;
  };
  std::optional<elf::ElfFile> debug;
  std::optional<elf::ElfFile> shared;
  if (!kernel && (elf::FindDwarfSection(*main, "info") == nullptr || main->FindSection(".symtab") == nullptr)) {
    elf::DebugLink link = main->SeparateDebugLink().value_or(elf::DebugLink{});
    link.build_id = build_id;
    if (!link.path.empty() || !build_id.empty()) debug = find(debug_, WantedFile::Kind::kSeparate, link);
  }
  if (const auto link = (debug ? *debug : *main).SharedDebugLink(); link && IsAboutSource(request.kind)) {
    if (reply.wanted.kind == WantedFile::Kind::kNone) shared = find(shared_, WantedFile::Kind::kShared, *link);
  }
  if (reply.wanted.kind != WantedFile::Kind::kNone) return;
  answers_.emplace_back(std::move(*main), std::move(debug), std::move(shared), settings_.lines);
}

void ServedFile::LoadInnerFiles(const Request& request) {
  if (request.kind != Request::Kind::kTables && request.kind != Request::Kind::kSource) return;
  int misses = 0;  // each costs a search
  for (const std::vector<uint64_t>* offsets : {&request.rule_positions, &request.positions}) {
    for (const uint64_t offset : *offsets) {
      if (std::ranges::any_of(answers_, [&](const Answers& each) { return each.Holds(offset); })) continue;
      if (misses == kMaxMisses || answers_.size() > kMaxInnerFiles) return;
      if (Result<elf::ElfFile> inner = elf::ElfFile::OpenAround(main_.file.get(), offset)) {
        answers_.emplace_back(std::move(*inner), std::nullopt, std::nullopt, settings_.lines);
      } else {
        ++misses;
      }
    }
  }
}

Reply ServedFile::Serve(const Request& request, const std::function<void(size_t)>& make_room) {
  Reply reply;
  if (loaded() && Changed()) Unload();
  if (!loaded()) Load(request, make_room, reply);
  if (loaded() || reply.flaw == Flaw::kNotElf) LoadInnerFiles(request);
  if (!loaded()) return reply;
  reply.flaw = Flaw::kNone;
  for (Answers& answers : answers_) {
    const bool asked = std::ranges::any_of(request.positions, [&](uint64_t offset) { return answers.Holds(offset); });
    if (answers.main().base() != 0 && request.kind != Request::Kind::kTables && !asked) continue;
    if (const uint64_t cost = answers.Cost(request); cost > settings_.memory) {
      reply.flaw = Flaw::kSourceTooLarge;
    } else {
      if (cost > 0) make_room(cost);
      answers.Answer(request, reply);
    }
    answers.ReleasePages();
  }
  if (Changed()) return {.flaw = Flaw::kChanged};
  reply.build_id = build_id_;
  reply.missing_id = missing_id_;
  return reply;
}

}  // namespace profd::reader
