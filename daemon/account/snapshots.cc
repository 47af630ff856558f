#include "daemon/account/snapshots.h"

#include <algorithm>

#include "daemon/unwind/cut.h"

namespace profd::account {
namespace {

kernel::StackOrigin OriginOf(uint32_t record_kind) {
  if (record_kind == kAbiWait) return kernel::StackOrigin::kWait;
  return record_kind == kAbiWaker ? kernel::StackOrigin::kWaker : kernel::StackOrigin::kSample;
}

unwind::CopyEnd CopyEndOf(uint8_t user_state) {
  switch (user_state) {
    case kAbiUserCapped:
      return unwind::CopyEnd::kCap;
    case kAbiUserShrunk:
      return unwind::CopyEnd::kRingFull;
    case kAbiUserUnknownTop:
      return unwind::CopyEnd::kUnknownTop;
    default:
      return unwind::CopyEnd::kStackTop;
  }
}

}  // namespace

kernel::KernelSnapshot KernelPartOf(const sampler::StackRecord& record) {
  const AbiStack& head = record.head;
  return {.time = sampler::KernelTime(head.header.time),
          .addresses = record.kernel,
          .work_function = head.work.function,
          .thread_function = head.thread_function,
          .origin = OriginOf(head.header.kind),
          .softirq = static_cast<int8_t>(head.softirq),
          .in_hardirq = head.header.kind == kAbiNmiSample || ((head.flags & kAbiBystander) != 0 && head.softirq < 0),
          .kernel_thread = head.thread.kind == kAbiKernelThread,
          .in_iowait = (head.flags & kAbiInIowait) != 0,
          .task_state = head.task_state};
}

bool HasUserCopy(const AbiStack& record) {
  return record.user_state != kAbiUserNone && record.user_state < kAbiUserNoRoom;
}

unwind::UserSnapshot UserPartOf(const sampler::StackRecord& record,
                                std::array<unwind::StackRange, kAbiMaxRanges>& ranges) {
  const AbiStack& head = record.head;
  size_t offset = 0;
  for (size_t i = 0; i < head.range_count; offset += head.ranges[i++].size) {
    ranges[i] = {head.ranges[i].address, record.user.subspan(offset, head.ranges[i].size)};
  }
  static_assert(sizeof(unwind::FrameLink) == sizeof(AbiFrameLink));
  unwind::UserSnapshot snapshot{
      .time = sampler::KernelTime(head.header.time),
      .pid = head.thread.pid,
      .tid = head.thread.tid,
      .in_syscall = (head.flags & kAbiInSyscall) != 0,
      .at_breakpoint = (head.flags & kAbiAtBreakpoint) != 0,
      .ranges = {ranges.data(), head.range_count},
      .links = {reinterpret_cast<const unwind::FrameLink*>(record.links.data()), record.links.size()},
      .probe_page = head.probe_page,
      .probed_returns = record.probed,
      .has_holes = (head.flags & kAbiHasHoles) != 0,
      .end = CopyEndOf(head.user_state),
      .saved_frame = {head.saved_frame.stack_pointer, head.saved_frame.program_counter, head.saved_frame.frame_pointer,
                      head.saved_frame.link_register},
      .image = head.image,
      .trailer = record.trailer};
  std::ranges::copy(head.registers, snapshot.registers.begin());
  return snapshot;
}

std::string_view WhyNotCopied(uint64_t user_state) {
  switch (user_state) {
    case kAbiUserNoRoom:
      return unwind::Explain(unwind::Cut::kRingFull).reason;
    case kAbiUserMapLocked:
      return "memory map locked";
    case kAbiUser32Bit:
      return "32-bit program";
    case kAbiUserOtherNamespace:
      return unwind::Explain(unwind::Cut::kOtherNamespace).reason;
    case kAbiUserUnsafeKernel:
      return "kernel too old";
    default:
      return "";
  }
}

}  // namespace profd::account
