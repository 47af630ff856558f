#include "daemon/kernel/kernel_stacks.h"

#include <array>
#include <bit>
#include <map>

#include "daemon/kernel/interrupts.h"
#include "daemon/kernel/kernel_code.h"
#include "daemon/kernel/source_frames.h"

namespace profd::kernel {
namespace {

// What tells one stack from another besides its addresses, which follow it in the key.
struct StackKeyHeader {
  int64_t epoch = 0;  // only for a stack with code outside the core, so that the others outlast changes
  uint64_t work_function = 0;
  uint64_t thread_function = 0;
  uint32_t task_state = 0;
  StringId handler{};  // set for a stack from AddHardirq
  StackOrigin origin{};
  int8_t softirq = -1;
  bool in_hardirq = false;
  bool kernel_thread = false;
  bool in_iowait = false;
  std::array<uint8_t, 3> unused{};
};
using StackKeyWords = std::array<uint64_t, sizeof(StackKeyHeader) / sizeof(uint64_t)>;
constexpr size_t kHeaderWords = std::tuple_size_v<StackKeyWords>;

StackKeyHeader HeaderOf(std::span<const uint64_t> key) {
  StackKeyWords words;
  std::ranges::copy(key.first(kHeaderWords), words.begin());
  return std::bit_cast<StackKeyHeader>(words);
}

KernelSnapshot SnapshotOf(std::span<const uint64_t> key) {
  const StackKeyHeader header = HeaderOf(key);
  return {.time = MonoTime(Duration(header.epoch)),
          .addresses = key.subspan(kHeaderWords),
          .work_function = header.work_function,
          .thread_function = header.thread_function,
          .origin = header.origin,
          .softirq = header.softirq,
          .in_hardirq = header.in_hardirq,
          .kernel_thread = header.kernel_thread,
          .in_iowait = header.in_iowait,
          .task_state = header.task_state};
}

class NamedStacks final : public KernelStacks {
 public:
  NamedStacks(const std::string& kallsyms_path, const std::vector<std::string>& debug_directories,
              symbols::Binaries* binaries, Dictionary& names)
      : code_(kallsyms_path, debug_directories), names_(names), source_(binaries, names) {}

  KernelSymbol Find(std::string_view name) const override { return code_.core().Find(name); }
  void OnEvent(const KernelCodeEvent& event) override { code_.OnEvent(event); }
  KernelStackId Add(const KernelSnapshot& snapshot) override { return Intern(snapshot, {}); }
  int fd() const override { return code_.fd(); }
  std::vector<Feature> Features() const override { return {code_.Describe()}; }

  KernelStackId AddHardirq(uint64_t handler, std::string_view name, MonoTime time) override {
    return Intern({.time = time, .addresses = {&handler, 1}}, name.empty() ? "unknown" : name);
  }

  void Poll() override {
    code_.Poll();
    std::erase_if(incomplete_, [&](const auto& entry) { return !Incomplete(entry.second, entry.first); });
  }

  bool Settled(MonoTime time) const override {
    return code_.Settled(time) && (incomplete_.empty() || incomplete_.begin()->first > time);
  }

  NamedKernelStack Name(KernelStackId id) override {
    if (id == KernelStackId::kNone || Index(id) >= stacks_.size()) return {};
    Stack& stack = stacks_[Index(id)];
    if (!stack.final) {
      const KernelStackOutline outline = Outline(id);
      const auto frames = source_.Of(outline);
      stack.named = {.frames = frames_[frames_.Intern(frames.value)],
                     .context = outline.context,
                     .interrupt = names_.Intern(outline.interrupt),
                     .owner = names_.Intern(outline.owner),
                     .work_function = names_.Intern(outline.work_function),
                     .reason = outline.reason,
                     .provisional = frames.provisional};
      stack.pending = frames.pending;
      stack.final = !frames.pending && !frames.provisional && (!stack.loadable || code_.Settled());
    }
    return stack.named;
  }

  size_t MemoryBytes() const override {
    return code_.MemoryBytes() + keys_.MemoryBytes() + frames_.MemoryBytes() + stacks_.capacity() * sizeof(Stack);
  }

  void ForgetNames() override {
    keys_ = {};
    frames_ = {};
    incomplete_.clear();
    stacks_ = std::vector<Stack>();
  }

 private:
  struct Stack {
    NamedKernelStack named;
    bool loadable = false;
    bool pending = false;  // its debug information
    bool final = false;
  };

  KernelStackId Intern(const KernelSnapshot& snapshot, std::string_view handler) {
    const bool waits = snapshot.origin == StackOrigin::kWait;
    const StackKeyHeader header{.work_function = snapshot.work_function,
                                .thread_function = snapshot.thread_function,
                                .task_state = waits ? snapshot.task_state : 0,
                                .handler = handler.empty() ? StringId::kEmpty : names_.Intern(handler),
                                .origin = snapshot.origin,
                                .softirq = snapshot.softirq,
                                .in_hardirq = snapshot.in_hardirq,
                                .kernel_thread = snapshot.kernel_thread,
                                .in_iowait = waits && snapshot.in_iowait};
    const auto words = std::bit_cast<StackKeyWords>(header);
    key_.assign(words.begin(), words.end());
    key_.insert(key_.end(), snapshot.addresses.begin(), snapshot.addresses.end());

    const auto [timeless, first] = InternKey();
    if (first) ForEachLoadable(snapshot, [&, id = timeless](uint64_t) { stacks_[Index(id)].loadable = true; });
    if (!stacks_[Index(timeless)].loadable) return first ? Watch(timeless, snapshot.time) : timeless;

    key_[0] = code_.EpochOf(snapshot.time).time_since_epoch().count();
    const auto [id, added] = InternKey();
    if (!first && !added) return id;
    stacks_[Index(id)].loadable = true;
    ForEachLoadable(snapshot, [&](uint64_t address) { code_.Want(address, snapshot.time); });
    return Watch(id, snapshot.time);
  }

  std::pair<KernelStackId, bool> InternKey() {
    const KernelStackId id = keys_.Intern(key_);
    const bool added = Index(id) >= stacks_.size();
    if (added) stacks_.resize(Index(id) + 1);
    return {id, added};
  }

  template <typename Visit>
  void ForEachLoadable(const KernelSnapshot& snapshot, Visit visit) const {
    const auto check = [&](uint64_t address) {
      if (address != 0 && !code_.InCore(address)) visit(address);
    };
    std::ranges::for_each(snapshot.addresses.subspan(CountHookFrames(code_, snapshot)), check);
    check(snapshot.work_function);
    check(snapshot.thread_function);
  }

  KernelStackOutline OutlineHandler(const KernelSnapshot& snapshot, std::string_view name) const {
    KernelLocation handler = code_.At(snapshot.addresses.front(), snapshot.time);
    handler.function = WithoutCompilerSuffix(handler.function);
    KernelStackOutline outline{.context = Context::kHardirq, .interrupt = std::string(name), .owner = kKernelModule};
    if (snapshot.addresses.front() != 0) {
      outline.entries.push_back({.location = handler});
      outline.owner = handler.module;
    }
    outline.entries.push_back({.marker = InterruptMarker(Context::kHardirq, name)});
    return outline;
  }

  KernelStackOutline Outline(KernelStackId id) const {
    const std::span<const uint64_t> key = keys_[id];
    const StringId handler = HeaderOf(key).handler;
    return handler == StringId::kEmpty ? OutlineStack(code_, SnapshotOf(key))
                                       : OutlineHandler(SnapshotOf(key), names_[handler]);
  }

  // Also asks for the debug information of a new stack, which has then usually come by the time that it is wanted.
  // The core never changes, so a stack within it is named now, and most need no second look.
  bool Incomplete(KernelStackId id, MonoTime added) {
    if (stacks_[Index(id)].loadable) return !code_.Settled(added) || source_.Of(Outline(id)).pending;
    Name(id);
    return stacks_[Index(id)].pending;
  }

  KernelStackId Watch(KernelStackId id, MonoTime time) {
    if (Incomplete(id, time)) incomplete_.emplace(time, id);
    return id;
  }

  KernelCode code_;
  Dictionary& names_;
  KernelSourceFrames source_;
  std::multimap<MonoTime, KernelStackId> incomplete_;  // by when they were added
  SequenceInterner<KernelStackId, uint64_t> keys_;
  SequenceInterner<StackId, FrameId> frames_;
  std::vector<Stack> stacks_;
  std::vector<uint64_t> key_;
};

}  // namespace

std::unique_ptr<KernelStacks> KernelStacks::Create(const std::string& kallsyms_path, Dictionary& names,
                                                   symbols::Binaries* binaries,
                                                   const std::vector<std::string>& debug_directories) {
  return std::make_unique<NamedStacks>(kallsyms_path, debug_directories, binaries, names);
}

}  // namespace profd::kernel
