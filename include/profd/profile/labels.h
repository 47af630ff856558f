// The one table of labels. A row gives Task or SampleKey a field, and gives the label to selectors, `--by`, completion,
// the page, the store, recordings and the exports. All that is left to write is the code that sets it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "profd/profile/choice.h"

namespace profd {

enum class StringId : uint32_t { kEmpty };

enum class TaskKind : uint32_t {
  kUser,
  kKernelThread,
  kInterrupt,  // not a thread: "[softirq]", "[hardirq]", or the timer or interrupt that woke one
};
constexpr auto NamesOf(TaskKind) { return std::to_array<std::string_view>({"user", "kthread", "interrupt"}); }

enum class WaitReason : uint8_t {
  kNone,  // on the CPU
  kLock,
  kDisk,
  kNetwork,
  kPipe,
  kPoll,
  kSleep,
  kPageFault,
  kChild,
  kPreempted,  // runnable, after losing the CPU
  kWoken,      // runnable, after a wake-up
  kIdleKernelThread,
  kStopped,
  kOther,
  kUnknown,    // no kernel stack was taken
  kThrottled,  // runnable, held by a CPU quota
  kCondition,  // waiting to be signalled
  kGil,
  kGc,
  kFutex,  // a lock or a condition: the stack does not show which
};
constexpr auto NamesOf(WaitReason) {
  return std::to_array<std::string_view>({"",          "lock",      "disk",    "network",
                                          "pipe",      "poll",      "sleep",   "page fault",
                                          "child",     "preempted", "woken",   "idle kernel thread",
                                          "stopped",   "other",     "unknown", "throttled",
                                          "condition", "gil",       "gc",      "futex"});
}

// Whether a blocked thread was waiting for work. The first release stored no verdict.
enum class Idle : uint8_t { kUnjudged, kYes, kNo };
constexpr auto NamesOf(Idle) { return std::to_array<std::string_view>({"", "yes", "no"}); }

enum class Context : uint8_t { kTask, kSoftirq, kHardirq };
constexpr auto NamesOf(Context) { return std::to_array<std::string_view>({"", "softirq", "hardirq"}); }

enum class CauseKind : uint8_t {
  kNone,     // not queued kernel work
  kUnknown,  // queued by an interrupt, a kernel thread, a process outside the scope, or before we started
  kProcess,
  kCgroup,  // writeback: the cause has a cgroup, unit and container, but no process
  kShared,  // several processes queue this item
};
constexpr auto NamesOf(CauseKind) {
  return std::to_array<std::string_view>({"", "unknown", "process", "cgroup", "shared"});
}

// How a stack came by its value.
enum class Basis : uint8_t {
  kSampled,   // it was drawn, and stands for others too
  kExact,     // it was measured, as a long wait is
  kBorrowed,  // a query gave unsampled time this stack, which another thread of the program ran
};
constexpr auto NamesOf(Basis) { return std::to_array<std::string_view>({"", "exact", "borrowed"}); }

inline constexpr int32_t kNoCpu = -1;

// How a selector's value is compared with a label's.
enum class Match : uint8_t {
  kWhole,
  kTaskName,  // the kernel keeps 15 bytes of it
  kSubtree,   // a cgroup and those below it
  kUnit,      // ".service" may be left out
  kPrefix,
  kModule,  // "-" is "_", and ".ko" may be added
  kImage,   // its registry and its tag may be left out
  kRanges,  // of numbers, such as 4-7
};

struct LabelTraits {
  std::string_view name;         // in stores and recordings
  std::string_view option;       // the selector, without its dashes; empty for none
  std::string_view placeholder;  // for the selector's value, in --help
  std::string_view help;
  std::string_view group;     // the key for --by; empty for none
  std::string_view shown_as;  // a label that names the same thing: tables prefer it, and the selector takes either
  Match match = Match::kWhole;
  int32_t unset = 0;
  bool survives_roll_up = true;
  bool reaches_metrics = false;  // and the push. It must have few values, which last
};

// clang-format off
// Of a thread, as it was named at one time. A pid or tid of 0 means several, unknown, or rolled up.
#define PROFD_TASK_LABELS(X)                                                                                           \
  X(int32_t, pid, .name = "pid", .option = "pid", .placeholder = "PID",                                                \
    .help = "Only these processes; repeat any selector for several", .group = "pid", .survives_roll_up = false)        \
  X(int32_t, tid, .name = "tid", .option = "tid", .placeholder = "TID", .help = "Only these threads",                  \
    .survives_roll_up = false)                                                                                         \
  /* For a kernel thread, its pool: "kworker". */                                                                      \
  X(StringId, process, .name = "process", .option = "comm", .placeholder = "NAME",                                     \
    .help = "Only processes of this name", .group = "process", .match = Match::kTaskName, .reaches_metrics = true)     \
  /* For a kernel thread, its full name: "kworker/u8:1". */                                                            \
  X(StringId, thread, .name = "thread", .option = "thread", .placeholder = "NAME",                                     \
    .help = "Only threads of this name", .group = "thread", .match = Match::kTaskName)                                 \
  /* Only for a thread that nobody named. */                                                                           \
  X(StringId, start_function, .name = "start_function")                                                                \
  X(StringId, cgroup, .name = "cgroup", .option = "cgroup", .placeholder = "PATH",                                     \
    .help = "Only this cgroup and those below it", .group = "cgroup", .match = Match::kSubtree)                        \
  X(StringId, unit, .name = "unit", .option = "unit", .placeholder = "NAME", .help = "Only this systemd unit",         \
    .group = "unit", .match = Match::kUnit, .reaches_metrics = true)                                                   \
  X(StringId, container, .name = "container", .option = "container", .placeholder = "NAME",                            \
    .help = "Only the container of this name, or whose id starts so", .group = "container",                            \
    .shown_as = "container_name", .match = Match::kPrefix, .reaches_metrics = true)                                    \
  X(StringId, container_name, .name = "container_name", .reaches_metrics = true)                                       \
  X(StringId, image, .name = "image", .option = "image", .placeholder = "NAME",                                        \
    .help = "Only containers of this image", .group = "image", .match = Match::kImage, .reaches_metrics = true)        \
  X(StringId, pod, .name = "pod", .option = "pod", .placeholder = "NAME",                                              \
    .help = "Only the Kubernetes pod of this name, or whose uid starts so", .group = "pod", .shown_as = "pod_name",    \
    .match = Match::kPrefix, .reaches_metrics = true)                                                                  \
  X(StringId, pod_name, .name = "pod_name", .reaches_metrics = true)                                                   \
  X(StringId, pod_namespace, .name = "namespace", .option = "namespace", .placeholder = "NAME",                        \
    .help = "Only this Kubernetes namespace", .group = "namespace", .reaches_metrics = true)                           \
  X(StringId, workload, .name = "workload", .option = "workload", .placeholder = "NAME",                               \
    .help = "Only this Deployment, StatefulSet or the like", .group = "workload", .reaches_metrics = true)             \
  X(TaskKind, kind, .name = "task_kind")                                                                               \
  X(StringId, command, .name = "command", .option = "command", .placeholder = "TEXT",                                  \
    .help = "Only this program and script, such as 'python3 billing.py'", .group = "command")                          \
  /* Tells one build of a program from another. */                                                                     \
  X(StringId, executable, .name = "executable")

// Of one sample. Those that take a byte come first, so that SampleKey has no holes.
#define PROFD_SAMPLE_LABELS(X)                                                                                         \
  X(WaitReason, reason, .name = "reason", .option = "reason", .placeholder = "REASON",                                 \
    .help = "Only waits for this, such as lock, disk or network", .group = "reason")                                   \
  X(Idle, idle, .name = "idle")                                                                                        \
  X(Context, context, .name = "context")                                                                               \
  X(CauseKind, cause_kind, .name = "cause_kind")                                                                       \
  X(Basis, basis, .name = "basis")                                                                                     \
  X(int32_t, cpu, .name = "cpu", .option = "cpu", .placeholder = "LIST", .help = "Only these CPUs, such as 0,4-7",     \
    .group = "cpu", .match = Match::kRanges, .unset = kNoCpu, .survives_roll_up = false)                               \
  /* A kernel module, kKernelModule, or the binary of a user-mode leaf. */                                             \
  X(StringId, owner, .name = "owner", .option = "module", .placeholder = "NAME",                                       \
    .help = "Only what this kernel module, program or library owns", .group = "module", .match = Match::kModule)       \
  X(StringId, workqueue, .name = "workqueue", .option = "workqueue", .placeholder = "NAME",                            \
    .help = "Only work on this kernel workqueue", .group = "workqueue")                                                \
  /* The cgroup whose CPU quota held a throttled thread. */                                                            \
  X(StringId, quota, .name = "quota", .option = "quota", .placeholder = "PATH",                                        \
    .help = "Only time throttled by the CPU quota of this cgroup", .group = "quota")                                   \
  X(StringId, work_function, .name = "work_function")                                                                  \
  /* Of a wait that began in an earlier window: see long_waits.h. */                                                   \
  X(int32_t, waited_ms, .name = "waited_ms")                                                                           \
  X(int32_t, waited_until, .name = "waited_until")
// clang-format on

enum class LabelType : uint8_t {
  kText,  // its value is a StringId
  kNumber,
  kChoice,  // its value is a place in `choices`
};

// A row of the table, and the way to its field in a Task or a SampleKey.
template <typename Owner>
struct Label : LabelTraits {
  LabelType type;
  std::span<const std::string_view> choices;
  int32_t (*get)(const Owner&);
  void (*set)(Owner&, int32_t);

  bool IsSet(const Owner& owner) const { return get(owner) != unset; }
  void Clear(Owner& owner) const { set(owner, unset); }
  StringId Text(const Owner& owner) const { return static_cast<StringId>(get(owner)); }
  void SetText(Owner& owner, StringId text) const { set(owner, static_cast<int32_t>(text)); }
  // A choice that only a later version knows is "other" or "unknown" if the label has one, and else unset.
  int32_t ChoiceNamed(std::string_view text) const {
    for (const std::string_view wanted : {text, std::string_view("other"), std::string_view("unknown")}) {
      if (const auto found = std::ranges::find(choices, wanted); found != choices.end()) return found - choices.begin();
    }
    return unset;
  }
};

template <typename Owner, typename Value, Value Owner::* Field>
constexpr Label<Owner> MakeLabel(const LabelTraits& traits) {
  Label<Owner> label{traits,
                     std::is_same_v<Value, StringId> ? LabelType::kText : LabelType::kNumber,
                     {},
                     [](const Owner& owner) { return static_cast<int32_t>(owner.*Field); },
                     [](Owner& owner, int32_t value) { owner.*Field = static_cast<Value>(value); }};
  if constexpr (requires { NamesOf(Value{}); }) {
    label.type = LabelType::kChoice;
    label.choices = kEnumNames<Value>;
  }
  return label;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define PROFD_LABEL_FIELD(Value, field, ...) Value field = static_cast<Value>(LabelTraits{__VA_ARGS__}.unset);
#define PROFD_LABEL_SIZE(Value, ...) +sizeof(Value)
#define PROFD_TASK_LABEL(Value, field, ...) MakeLabel<Task, Value, &Task::field>({__VA_ARGS__}),
#define PROFD_SAMPLE_LABEL(Value, field, ...) MakeLabel<SampleKey, Value, &SampleKey::field>({__VA_ARGS__}),
// NOLINTEND(bugprone-macro-parentheses)

// The label set of a thread. A dictionary holds each once.
struct Task {
  PROFD_TASK_LABELS(PROFD_LABEL_FIELD)
  bool operator==(const Task&) const = default;
};
inline constexpr std::array kTaskLabels = {PROFD_TASK_LABELS(PROFD_TASK_LABEL)};

// Replaces each text in `owner` by `map` of it, as when it moves to another dictionary.
template <typename Owner, size_t N, typename Map>
void MapTexts(const std::array<Label<Owner>, N>& labels, Owner& owner, Map&& map) {
#pragma GCC unroll 32
  for (const Label<Owner>& label : labels) {
    if (label.type == LabelType::kText) label.SetText(owner, map(label.Text(owner)));
  }
}

// Drops the labels that do not survive a roll-up.
template <typename Owner, size_t N>
void DropIds(const std::array<Label<Owner>, N>& labels, Owner& owner) {
#pragma GCC unroll 32
  for (const Label<Owner>& label : labels) {
    if (!label.survives_roll_up) label.Clear(owner);
  }
}

}  // namespace profd
