#include "daemon/symbols/binaries.h"

#include "daemon/symbols/flaw.h"
#include "daemon/symbols/known_files.h"

namespace profd::symbols {
namespace {

// How long a question stays pending. Its answer is still kept when it comes.
constexpr Duration kWaitForTables = std::chrono::seconds(5);
constexpr Duration kWaitForInlinedFrames = std::chrono::seconds(2);
constexpr Duration kWaitForLines = std::chrono::seconds(5);
constexpr size_t kMaxKernelSymbolSize = 512;

// Answers from what is known of each file, and asks for the rest.
class Lookups final : public KnownFiles {
 public:
  using KnownFiles::KnownFiles;

  Lookup<const elf::UnwindRule*> RuleAt(BinaryId id, uint64_t offset) override {
    KnownFile* file = Use(id);
    if (file == nullptr) return {.pending = WasForgotten(id), .wants_mapping = WasForgotten(id)};
    if (const auto* rule = file->answers.rules.Find(offset)) return {.value = *rule};
    if (HoldsGeneratedCode(*file)) return {.generated = true};
    const bool pending = Ask(id, *file, file->tables, file->tables.rules, offset);
    // Its name is wanted next, and by then the process may be gone.
    if (pending && file->answers.names.Find(offset) == nullptr) file->tables.positions.insert(offset);
    return {.pending = pending, .wants_mapping = !file->held, .provisional = file->tables.waiting_since != MonoTime()};
  }

  Lookup<std::span<const FrameId>> FramesAt(BinaryId id, uint64_t offset) override {
    KnownFile* file = Use(id);
    if (file == nullptr) {
      return {.value = cache().Unnamed("[unknown]", "", offset),
              .wants_mapping = WasForgotten(id),
              .provisional = true,
              .placeholder = true};
    }
    const FileAnswers::Name* name = file->answers.names.Find(offset);
    if (name == nullptr) {
      const bool pending = Ask(id, *file, file->tables, file->tables.positions, offset);
      return {.pending = pending,
              .value = cache().Unnamed(file->module(), file->Build(), offset),
              .wants_mapping = !file->held,
              .provisional = true,
              .placeholder = true};
    }
    const std::optional<StackId> source =
        name->has_source ? cache().SourceAt(file->answers, file->module(), offset) : StackId::kEmpty;
    bool pending = now() < file->fetching_until;
    if (!source) pending |= Ask(id, *file, file->source, file->source.positions, offset);
    return {.pending = pending,
            .value = name->frames == StackId::kEmpty ? cache().Unnamed(file->module(), file->Build(), offset)
                                                     : cache().Frames(name->frames, source.value_or(StackId::kEmpty)),
            .provisional = (!source && SourceMayCome(*file)) || file->fetching_until != MonoTime()};
  }

  Lookup<std::span<const FrameId>> KernelFramesAt(BinaryId id, std::string_view module, std::string_view symbol,
                                                  uint64_t offset) override {
    KnownFile* file = Use(id);
    if (file == nullptr || symbol.size() > kMaxKernelSymbolSize) return {};
    const KernelPosition position(symbol, offset);
    if (const auto found = file->answers.kernel_sources.find(position); found != file->answers.kernel_sources.end()) {
      return {.value = cache().KernelFrames(found->second, module, symbol)};
    }
    return {.pending = Ask(id, *file, file->source, file->source.kernel_positions, position),
            .provisional = SourceMayCome(*file)};
  }

  void FindFramelessRule(std::string code, uint64_t offset, RuleCallback answer) override {
    pool().AskAboutCode({.kind = reader::Request::Kind::kFramelessRule, .text = std::move(code), .positions = {offset}},
                        std::move(answer));
  }

  std::shared_ptr<const elf::Exports> ExportsOf(BinaryId id) const override {
    const KnownFile* file = Find(id);
    return file != nullptr ? file->exports : nullptr;
  }

  BinaryReport Report(BinaryId id) const override {
    const KnownFile* file = Find(id);
    if (file == nullptr) return {};
    reader::Flaw flaw = file->tables.flaw == reader::Flaw::kNone ? file->source.flaw : file->tables.flaw;
    if (!reader::IsFatal(flaw) && IsOverdue(*file, file->tables)) flaw = reader::Flaw::kHung;
    return ExplainFlaw(flaw, file->path, file->build_id);
  }

 private:
  KnownFile* Use(BinaryId id) {
    KnownFile* file = Find(id);
    if (file != nullptr) file->used_at = now();
    return file;
  }

  // A memfd goes with its process, and few of them hold a program.
  static bool HoldsGeneratedCode(const KnownFile& file) {
    if (file.tables.flaw == reader::Flaw::kNotElf) return file.path.starts_with('/');
    return file.tables.flaw == reader::Flaw::kGone && !file.exports_known && file.path.starts_with("/memfd:");
  }

  static bool SourceMayCome(const KnownFile& file) {
    return std::max(file.tables.retry_at, file.source.retry_at) != MonoTime::max();
  }

  bool IsOverdue(const KnownFile& file, const KnownFile::Questions& questions) const {
    Duration wait = kWaitForTables;
    if (&questions == &file.source) wait = options().lines ? kWaitForLines : kWaitForInlinedFrames;
    return questions.waiting_since != MonoTime() && now() - questions.waiting_since > wait;
  }

  // Whether the answer is worth waiting for.
  template <typename Position>
  bool Ask(BinaryId id, KnownFile& file, KnownFile::Questions& questions, std::set<Position>& open,
           const Position& position) {
    if (!open.contains(position) && Admit(id, file, questions)) open.insert(position);
    return questions.waiting_since != MonoTime() && !IsOverdue(file, questions);
  }
};

}  // namespace

Result<std::unique_ptr<Binaries>> Binaries::Create(BinaryOptions options, Dictionary& names) {
  auto binaries = std::make_unique<Lookups>(std::move(options), names);
  if (!binaries->usable()) return FailErrno("preparing to read binaries");
  return binaries;
}

}  // namespace profd::symbols
