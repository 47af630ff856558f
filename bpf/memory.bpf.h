// Claims a few of the pages that processes take, with their stacks.
#pragma once

#include "budget.bpf.h"
#include "memory_claims.bpf.h"
#include "memory_totals.bpf.h"
#include "stack_record.bpf.h"

// Macros of the kernel's.
enum {
  kGfpUserPage = 0x2 | 0x8,  // __GFP_HIGHMEM and __GFP_MOVABLE
  kGfpWrite = 0x1000,
  kGfpNoWarn = 0x2000,
  kGfpNoMemalloc = 0x80000,
};

enum {
  kGrowthSites = 1024,
  kSiteWords = 24,
  kMostGrowthRarity = 128,
  // The time that a stack costs its site and its program.
  kGrowthSiteInterval = SECOND / 12,
  kProgramInterval = SECOND / 25,
};
// The backlog from which stacks get rarer. Memory comes in bursts, and its stacks last.
#define SITE_CREDIT (32 * SECOND)
#define SHARED_CREDIT (64 * SECOND)

// In pages. A process below the least has no stacks, which spares the many that are small and brief.
const volatile __u32 claim_stride = 0;
const volatile __u32 least_resident = 0;
__u64 growth_backlog = 0;
__u64 growth_backlog_by_program[kProcessSlots] = {};
__u64 collapsing_task = 0;
__u64 collapsed_page = 0;

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, struct AbiPageTraffic);
} page_traffic SEC(".maps");

static __always_inline struct AbiPageTraffic* traffic_here(void) {
  u32 zero = 0;
  return bpf_map_lookup_elem(&page_traffic, &zero);
}

// A place in a program that takes pages. Of each run of its candidates, one is claimed and stands for the run.
struct GrowthSite {
  u64 backlog;
  s32 left;
  u16 length;
  u16 pick;
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, kGrowthSites);
  __type(key, u32);
  __type(value, struct GrowthSite);
} growth_sites SEC(".maps");

// Holds take_memory_stack, which two hooks share so that the verifier reads it once.
struct {
  __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
  __uint(max_entries, 1);
  __type(key, u32);
  __type(value, u32);
} memory_stack_taker SEC(".maps");

// Leaves out most of the page cache, which the census would turn away only after a stack had been paid for.
static __always_inline bool may_become_resident(u32 order, u32 gfp) {
  if ((gfp & (kGfpUserPage | kGfpWrite)) != kGfpUserPage) return false;
  return !(gfp & kGfpNoWarn) || (order > 0 && gfp & kGfpNoMemalloc);
}

// The pages that these stand for, or 0. Strides vary, so as not to fall in step with a loop.
static __always_inline u32 candidate_pages(u32 pages) {
  struct AbiPageTraffic* traffic = traffic_here();
  if (!traffic) return 0;
  traffic->taken++;
  if (pages >= claim_stride / 2) return pages;
  traffic->until_candidate -= pages;
  if (traffic->until_candidate > 0) return 0;
  traffic->until_candidate += claim_stride / 4 * 3 + bpf_get_prandom_u32() % (claim_stride / 2 + 1);
  return claim_stride;
}

// A guess from the nearest return addresses, so that a busy scratch buffer makes only its own stacks rare.
// A wrong guess costs precision, and no bias.
static __always_inline struct GrowthSite* growth_site(struct task_struct* task) {
  struct pt_regs* regs = user_registers(task);
  u64 code = task->mm->start_code;
  u64 code_size = task->mm->end_code - code;
  u64 words[kSiteWords];
  bpf_probe_read_user(words, sizeof(words), (void*)stack_pointer_in(regs));
  u64 hash = AbiMix(stack_pointer_in(regs), program_counter_in(regs) >> 8);
#pragma unroll
  for (u32 i = 0; i < kSiteWords; i++) {
    if (words[i] - code < code_size) hash = hash * 31 + words[i];
  }
  u32 index = (AbiMix(hash, code) >> 32) % kGrowthSites;
  return bpf_map_lookup_elem(&growth_sites, &index);
}

// It rises slowly, as a rough estimate stays for as long as its page does.
static __always_inline u32 rarity_of_growth(u64 backlog, u64 free_until) {
  return backlog > free_until ? min_u64(1 + (backlog - free_until) / SECOND, kMostGrowthRarity) : 1;
}

// The candidates that this one stands for, or 0.
static __always_inline u32 choose_growth(struct task_struct* task) {
  struct GrowthSite* site = growth_site(task);
  if (!site) return 0;
  u64 now = bpf_ktime_get_ns();
  u64* program = &growth_backlog_by_program[process_slot(task)];
  u32 rarity = rarity_of_growth(max_u64(site->backlog + SHARED_CREDIT - SITE_CREDIT, *program), now + SHARED_CREDIT);
  if (site->left <= 0 || rarity < site->length / 4) {
    site->left = site->length = rarity;
    site->pick = bpf_get_prandom_u32() % rarity;
    if (rarity < kMostGrowthRarity) {  // or the backlog would grow without end
      pay(&site->backlog, kGrowthSiteInterval, now);
      // Past the machine's budget every program pays more, which only the busy ones notice.
      pay(program, kProgramInterval * rarity_of_growth(growth_backlog, now + SHARED_CREDIT), now);
      growth_backlog = min_u64(growth_backlog, now + SHARED_CREDIT + kMostGrowthRarity * SECOND);
      pay(&growth_backlog, 2 * control.wait_interval, now);
    }
  }
  return --site->left == site->pick ? site->length : 0;
}

// khugepaged takes a huge page, and then frees the small ones that it has copied there.
static __always_inline void note_collapse(struct task_struct* task, u64 page) {
  const char name[] = "khugepaged";
#pragma unroll
  for (u32 i = 0; i < sizeof(name); i++) {
    if (task->comm[i] != name[i]) return;
  }
  collapsing_task = (u64)task;
  collapsed_page = page;
}

// True if the thread's stack is wanted for a new claim.
VERIFIED_ONCE int claim_page(u64 page, u32 pages) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (is_kernel_thread(task)) note_collapse(task, page);
  struct AbiResident resident = resident_of(task);
  // An exec fills the next program's memory, and has no stack.
  if (resident.anonymous + resident.shared < least_resident || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
    return false;
  struct Thread* thread = thread_of(task);
  if (!thread || !thread->span || !thread->pid) return false;
  u32 candidates = choose_growth(task);
  // Samples of time have the first right to the ring.
  if (!candidates || ring_used() > settings.ring_size / 8 * 5) return false;
  any_page = page;
  thread->claim = (__sync_fetch_and_add(&last_claim, 1) + 1) & kAbiClaimNumberMask;
  thread->claimed_pages = pages * candidates;
  return put_claim(page, thread->claim);
}

SEC("raw_tp/mm_page_alloc")
int BPF_PROG(on_page_alloc, u64 page, u32 order, u32 gfp) {
  u32 pages = page && may_become_resident(order, gfp) ? candidate_pages(1U << (order & 31)) : 0;
  if (pages && claim_page(page, pages)) bpf_tail_call(ctx, &memory_stack_taker, 0);
  return 0;
}

SEC("raw_tp/mm_page_free")
int BPF_PROG(on_page_free, u64 page, u32 order) {
  struct AbiPageTraffic* traffic = traffic_here();
  if (traffic) traffic->freed++;
  if (may_be_claimed(page))
    take_claims(page, order == 0 && bpf_get_current_task() == collapsing_task ? collapsed_page : 0);
  return 0;
}

// On folio_migrate_flags: compaction and NUMA balancing move pages, and no tracepoint says where to.
SEC("kprobe")
int BPF_KPROBE(on_page_move, u64 to, u64 from) {
  if (may_be_claimed(to)) take_claims(to, 0);  // its allocation looked like growth
  return may_be_claimed(from) ? take_claims(from, to) : 0;
}

HAS_SUCCESSOR(take_memory_stack);
SEC("raw_tp")
int take_memory_stack(void* context) {
  HAND_OVER(take_memory_stack, context);
  struct task_struct* task = bpf_get_current_task_btf();
  struct Thread* thread = thread_of(task);
  struct Scratch* scratch = thread && thread->span ? take_scratch() : NULL;
  if (!scratch) return 0;
  struct AbiStack* record =
      start_record(thread->claimed_pages ? kAbiClaim : kAbiOomTrigger, task, thread, scratch, bpf_ktime_get_ns());
  record->sequence = thread->claim;
  record->weight = thread->claimed_pages;
  send_own_record(task, scratch);
  release_scratch(scratch);
  return 0;
}
