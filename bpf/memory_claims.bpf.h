// The table of claimed pages. It goes by the physical page, so the page's own release ends a claim, whether it was
// unmapped, discarded or swapped out, and mremap changes nothing.
#pragma once

#include "common.bpf.h"
#include "profd/abi/memory.h"

const volatile __u32 claim_buckets = 1;
__u32 last_claim = 0;
__u64 any_page = 0;  // has the upper bits of every page's address

// One cache line. An entry has a claim's number above its page's id, or is 0.
struct ClaimBucket {
  u64 entries[kAbiClaimsPerBucket];
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);  // which aligns it
  __type(key, u32);
  __type(value, struct ClaimBucket);
} claims SEC(".maps");

// A bit for each slot that has a claim. Every page that is freed looks here first, as the table does not stay in a
// cache.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, u32);
  __type(value, u64);
} claimed_slots SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, kAbiCensusSources);
  __type(key, u32);
  __type(value, struct AbiCensus);
} censuses SEC(".maps");

static __always_inline u32 page_id(u64 page) { return page >> kAbiPageStructShift; }

static __always_inline struct page* page_with_id(u32 id) {
  u64 known = ONCE(any_page);
  return (struct page*)(known + ((u64)(s64)(s32)(id - page_id(known)) << kAbiPageStructShift));
}

// Neighbours, which are often freed together and seldom both claimed, share a slot, and several slots a bucket.
static __always_inline u32 slot_of(u32 id) {
  return (u64)((id >> 6) * 0x9e3779b1U) * (claim_buckets * kAbiClaimsPerBucket) >> 32;
}

static __always_inline struct ClaimBucket* bucket_of(u32 slot) {
  u32 index = slot / kAbiClaimsPerBucket;
  return bpf_map_lookup_elem(&claims, &index);
}

static __always_inline u64* bits_around(u32 slot) {
  u32 index = slot / 64;
  return bpf_map_lookup_elem(&claimed_slots, &index);
}

static __always_inline bool may_be_claimed(u64 page) {
  u32 slot = slot_of(page_id(page));
  u64* bits = bits_around(slot);
  return bits && *bits >> slot % 64 & 1;
}

VERIFIED_ONCE int has_claims(u32 slot) {
  struct ClaimBucket* bucket = bucket_of(slot);
  if (!bucket) return false;
  for (u32 i = 0; i < kAbiClaimsPerBucket; i++) {
    u64 entry = ONCE(bucket->entries[i]);
    if (entry && slot_of(entry) == slot) return true;
  }
  return false;
}

// Ends the claim, if that is still the entry there.
VERIFIED_ONCE int end_claim(u64 entry, u32 place) {
  u32 slot = slot_of(entry);
  struct ClaimBucket* bucket = bucket_of(slot);
  u64* bits = bits_around(slot);
  if (!bucket || !bits || place >= kAbiClaimsPerBucket) return 0;
  if (__sync_val_compare_and_swap(&bucket->entries[place], entry, 0) != entry || has_claims(slot)) return 0;
  __sync_fetch_and_and(bits, ~(1ULL << slot % 64));
  if (has_claims(slot)) __sync_fetch_and_or(bits, 1ULL << slot % 64);  // another CPU has just put one
  return 0;
}

// False if its bucket is full.
VERIFIED_ONCE int put_claim(u64 page, u32 number) {
  u32 slot = slot_of(page_id(page));
  struct ClaimBucket* bucket = bucket_of(slot);
  u64* bits = bits_around(slot);
  if (!bucket || !bits) return false;
  for (u32 i = 0; i < kAbiClaimsPerBucket; i++) {
    if (__sync_val_compare_and_swap(&bucket->entries[i], 0, (u64)number << 32 | page_id(page)) != 0) continue;
    __sync_fetch_and_or(bits, 1ULL << slot % 64);
    return true;
  }
  return false;
}

// Ends a page's claims, or gives them to `heir`.
VERIFIED_ONCE int take_claims(u64 page, u64 heir) {
  struct ClaimBucket* bucket = bucket_of(slot_of(page_id(page)));
  if (!bucket) return 0;
  for (u32 i = 0; i < kAbiClaimsPerBucket; i++) {
    u64 entry = ONCE(bucket->entries[i]);
    if (!entry || (u32)entry != page_id(page)) continue;
    end_claim(entry, i);
    if (heir) put_claim(heir, entry >> 32);
  }
  return 0;
}

enum PageUse { kPageAnonymous, kPageShared, kPageInTransit, kPageUnwanted };

// An allocation does not say what its page is for, but the page does afterwards.
static __always_inline enum PageUse use_of_page(struct page* page) {
  enum { kAnonymousMapping = 0x1 };
  u64 flags = 0;
  bpf_probe_read_kernel(&flags, sizeof(flags), page);
  u64 mapping = (u64)BPF_CORE_READ(page, mapping);
  if (!mapping) return kPageInTransit;
  if (mapping & kAnonymousMapping) return kPageAnonymous;
  // A huge page counts its mappings elsewhere.
  bool mapped =
      BPF_CORE_READ(page, _mapcount.counter) >= 0 || flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1;
  return mapped && flags >> bpf_core_enum_value(enum pageflags, PG_swapbacked) & 1 ? kPageShared : kPageUnwanted;
}

static __always_inline bool send_census_part(struct AbiCensus* census) {
  census->header = header_of(kAbiCensus, bpf_ktime_get_ns());
  bool sent = bpf_ringbuf_output(&ring, census, sizeof(*census), wake_flag()) == 0;
  census->flags = 0;
  census->count = 0;
  return sent;
}

// False if the ring is full.
VERIFIED_ONCE int count_claim(u32 source, u32 index, u32 place) {
  struct AbiCensus* census = bpf_map_lookup_elem(&censuses, &source);
  struct ClaimBucket* bucket = bpf_map_lookup_elem(&claims, &index);
  if (!census || !bucket || place >= kAbiClaimsPerBucket) return false;
  u64 entry = ONCE(bucket->entries[place]);
  enum PageUse use = entry ? use_of_page(page_with_id(entry)) : kPageInTransit;
  if (use == kPageUnwanted) end_claim(entry, place);
  u64 count = census->count;
  if (use > kPageShared || count >= kAbiClaimsPerPart) return true;
  census->claims[count] = (entry >> 32) * 2 + use;
  census->count = count + 1;
  return count + 1 < kAbiClaimsPerPart || send_census_part(census);
}

static long count_bucket(u32 iteration, u32* source) {
  u32 index = iteration;
  struct ClaimBucket* bucket = bpf_map_lookup_elem(&claims, &index);
  if (!bucket) return 1;
  for (u32 place = 0; place < kAbiClaimsPerBucket; place++) {
    if (bucket->entries[place] && !count_claim(*source, index, place)) return 1;
  }
  return 0;
}

VERIFIED_ONCE int send_census(u32 source) {
  u32 key = source;
  struct AbiCensus* census = bpf_map_lookup_elem(&censuses, &key);
  if (!census) return 0;
  census->source = source;
  census->flags = kAbiCensusBegins;
  census->last_claim = ONCE(last_claim);
  census->count = 0;
  // The last turn finds no bucket.
  if (bpf_loop(claim_buckets + 1, count_bucket, &key, 0) <= claim_buckets) return 0;
  census->flags |= kAbiCensusEnds;
  send_census_part(census);
  return 0;
}

// The daemon runs it at the end of each slice.
SEC("raw_tp")
int take_census(void* context) { return send_census(0); }
