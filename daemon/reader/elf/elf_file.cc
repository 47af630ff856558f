#include "daemon/reader/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/ranges.h>
#include <gelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "daemon/arch/arch.h"
#include "daemon/reader/elf/dynamic_sections.h"
#include "profd/base/file.h"

namespace profd::elf {
namespace {

constexpr size_t kMaxSegments = 256;
constexpr size_t kMaxBuildIdSize = 64;
constexpr size_t kMaxHashedSize = 256 * kMiB;
constexpr size_t kMaxDistanceToHeader = 512 * kMiB;

void InitializeLibelf() { [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT); }

std::string HexBuildId(std::string_view bytes) {
  if (bytes.size() > kMaxBuildIdSize) return {};
  const std::span digits(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(digits, ""));
}

}  // namespace

Result<ElfFile> ElfFile::Open(int fd) {
  InitializeLibelf();
  ElfFile file;
  file.elf_.reset(elf_begin(fd, ELF_C_READ_MMAP, nullptr));
  PROFD_TRY(file.ReadHeaders());
  return file;
}

Result<ElfFile> ElfFile::OpenAround(int fd, uint64_t offset) {
  const uint64_t page = getpagesize();
  for (uint64_t base = offset - offset % page; base > 0 && offset - base < kMaxDistanceToHeader; base -= page) {
    std::array<char, SELFMAG + 1> magic{};
    if (pread(fd, magic.data(), SELFMAG, static_cast<off_t>(base)) < SELFMAG) break;
    if (std::string_view(magic.data()) != ELFMAG) continue;
    Result<ElfFile> file = OpenAt(fd, base);
    if (file && file->CodeSegmentAtOffset(offset - base) != nullptr) return file;
  }
  return Fail("no ELF file holds that offset");
}

Result<ElfFile> ElfFile::OpenAt(int fd, uint64_t base) {
  InitializeLibelf();
  struct stat status{};
  if (fstat(fd, &status) != 0 || std::cmp_less_equal(status.st_size, base)) return Fail("it has shrunk");
  const size_t size = status.st_size - base;
  char* start = static_cast<char*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, static_cast<off_t>(base)));
  if (start == MAP_FAILED) return FailErrno("mmap");
  ElfFile file;
  file.mapped_.reset(start, [size](char* memory) { munmap(memory, size); });
  file.base_ = base;
  // Given memory, libelf changes section headers in place. Were all of it writable, it would count as heap.
  const auto header = LoadAt<Elf64_Ehdr>({start, size}, 0);
  if (header.e_shoff != 0) {
    const std::string_view table = BytesFrom({start, size}, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const size_t from = file.unchanged_size_ = header.e_shoff - header.e_shoff % getpagesize();
    if (table.empty() || mmap(start + from, header.e_shoff + table.size() - from, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_FIXED, fd, static_cast<off_t>(base + from)) == MAP_FAILED) {
      return Fail("its section headers cannot be read");
    }
  }
  file.elf_.reset(elf_memory(start, size));
  PROFD_TRY(file.ReadHeaders());
  return file;
}

Result<ElfFile> ElfFile::FromBytes(std::vector<char> bytes) {
  InitializeLibelf();
  ElfFile file;
  file.owned_ = std::move(bytes);
  file.elf_.reset(elf_memory(file.owned_.data(), file.owned_.size()));
  PROFD_TRY(file.ReadHeaders());
  return file;
}

Result<> ElfFile::ReadHeaders() {
  Elf* elf = handle();
  if (elf == nullptr || gelf_getehdr(elf, &header_) == nullptr) return Fail("it is not a valid ELF file");
  if (header_.e_machine != arch::kElfMachine || header_.e_ident[EI_CLASS] != ELFCLASS64 ||
      header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    return Fail("it is not {} code", arch::kName);
  }
  size_t size = 0;
  const char* data = elf_rawfile(elf, &size);
  if (data == nullptr) return Fail("it cannot be read: {}", elf_errmsg(-1));
  bytes_ = {data, size};

  for (size_t i = 0; i < std::min<size_t>(header_.e_phnum, kMaxSegments); ++i) {
    segments_.push_back(LoadAt<Elf64_Phdr>(bytes_, header_.e_phoff + i * sizeof(Elf64_Phdr)));
  }
  sections_.emplace_back();  // so that indexes match the file's
  for (Elf_Scn* next = elf_nextscn(elf, nullptr); next != nullptr; next = elf_nextscn(elf, next)) {
    Section& section = sections_.emplace_back(Section{.handle = next});
    if (gelf_getshdr(next, &section.header) == nullptr || section.header.sh_type == SHT_NOBITS) continue;
    section.bytes = BytesFrom(bytes_, section.header.sh_offset, section.header.sh_size);
    if (section.bytes.size() != section.header.sh_size) section.bytes = {};
  }
  if (size_t names = 0; elf_getshdrstrndx(elf, &names) == 0 && names < sections_.size()) {
    for (Section& section : sections_) section.name = StringAt(sections_[names].bytes, section.header.sh_name);
  }
  if (!has_section_headers()) sections_ = DynamicSections(*this);
  return {};
}

const Section* ElfFile::FindSection(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() || found->bytes.empty() ? nullptr : &*found;
}

const Elf64_Phdr* ElfFile::FindSegment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found == segments_.end() ? nullptr : &*found;
}

const Elf64_Phdr* ElfFile::CodeSegmentAtOffset(uint64_t file_offset) const {
  const Elf64_Phdr* best = nullptr;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || file_offset - segment.p_offset >= segment.p_filesz) continue;
    if (best == nullptr || (segment.p_flags & PF_X) != 0) best = &segment;
  }
  return best;
}

const Elf64_Phdr* ElfFile::LoadSegmentAt(uint64_t address) const {
  const auto found = std::ranges::find_if(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz;
  });
  return found == segments_.end() ? nullptr : &*found;
}

std::optional<uint64_t> ElfFile::FileOffsetOf(uint64_t address) const {
  const Elf64_Phdr* segment = LoadSegmentAt(address);
  if (segment == nullptr) return std::nullopt;
  return address - segment->p_vaddr + segment->p_offset;
}

std::string_view ElfFile::BytesAt(uint64_t address) const {
  const Elf64_Phdr* segment = LoadSegmentAt(address);
  if (segment == nullptr) return {};
  return BytesFrom(BytesFrom(bytes_, segment->p_offset, segment->p_filesz), address - segment->p_vaddr);
}

std::string_view ElfFile::CodeAt(uint64_t address) const {
  const Elf64_Phdr* segment = LoadSegmentAt(address);
  return segment != nullptr && (segment->p_flags & PF_X) != 0 ? BytesAt(address) : std::string_view();
}

uint64_t ElfFile::PointerAt(uint64_t address) const {
  auto pointer = LoadAt<uint64_t>(BytesAt(address), 0);
  if (pointer != 0) return pointer;
  // lld and mold leave the value to the relocation alone.
  FindRelocation([&](const Elf64_Rela& relocation, const Section&) {
    if (relocation.r_offset != address) return false;
    if (ELF64_R_TYPE(relocation.r_info) == arch::kRelativeRelocation) pointer = relocation.r_addend;
    return true;
  });
  return pointer;
}

const Section* ElfFile::PltAt(uint64_t address) const {
  const auto found = std::ranges::find_if(
      sections_, [&](const Section& section) { return section.range().Contains(address) && section.IsPlt(); });
  return found == sections_.end() ? nullptr : &*found;
}

bool ElfFile::IsTruncated() const {
  return header_.e_shoff + uint64_t{header_.e_shnum} * sizeof(Elf64_Shdr) > bytes_.size();
}

std::string_view ElfFile::LinkedBytes(const Section& section) const {
  return section.header.sh_link < sections_.size() ? sections_[section.header.sh_link].bytes : std::string_view();
}

std::string ElfFile::BuildId() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(handle(), &id);
  return size > 0 ? HexBuildId({static_cast<const char*>(id), static_cast<size_t>(size)}) : std::string();
}

std::string ElfFile::Build() const {
  if (std::string id = BuildId(); !id.empty()) return id;
  uint64_t hash = 0;
  size_t hashed = 0;
  const auto add = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size() && hashed < kMaxHashedSize; at += kMiB) {
      const std::string_view piece = bytes.substr(at, kMiB);
      hash = lzma_crc64(reinterpret_cast<const uint8_t*>(piece.data()), piece.size(), hash);
      hashed += piece.size();
      ReleasePages();
    }
  };
  const auto note =
      std::ranges::find_if(sections_, [](const Section& each) { return each.name.ends_with(".buildid"); });
  if (note != sections_.end() && !note->bytes.empty()) {
    add(note->bytes);
  } else {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD) add(CodeAt(segment.p_vaddr));
    }
  }
  return fmt::format("{:016x}", hash);
}

std::optional<DebugLink> ElfFile::SeparateDebugLink() const {
  const Section* link = FindSection(".gnu_debuglink");
  if (link == nullptr) return std::nullopt;
  return DebugLink{.path = std::string(StringAt(link->bytes, 0)),
                   .crc = LoadAt<uint32_t>(link->bytes, link->bytes.size() - sizeof(uint32_t))};
}

std::optional<DebugLink> ElfFile::SharedDebugLink() const {
  const Section* link = FindSection(".gnu_debugaltlink");
  if (link == nullptr) return std::nullopt;
  const std::string_view path = StringAt(link->bytes, 0);
  return DebugLink{.path = std::string(path), .build_id = HexBuildId(BytesFrom(link->bytes, path.size() + 1))};
}

void ElfFile::ReleasePages() const {
  // Where mmap failed libelf read the file into the heap, at an address that madvise refuses as unaligned.
  if (owned_.empty())
    madvise(const_cast<char*>(bytes_.data()), std::min(bytes_.size(), unchanged_size_), MADV_DONTNEED);
}

}  // namespace profd::elf
