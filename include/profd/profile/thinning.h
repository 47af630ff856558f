// The one way to make a profile's events fewer.
#pragma once

#include <cstddef>
#include <cstdint>

#include "profd/profile/profile.h"

namespace profd {

struct EventRoom {
  size_t stalls = SIZE_MAX;  // that have ended. Each other kind but the moments gets a fixed part of this
  size_t moments = SIZE_MAX;
};

// Keeps the last report of each stall, and of those the longest. Units, commands and wait sites take turns, so that a
// storm in one costs only that one. Moments are drawn by weight. Events that it adds say what has gone.
void ThinEvents(Profile& profile, EventRoom room = {});

// Leaves about half.
void HalveEvents(Profile& profile);

// Unsets the labels of `task` in which `other` differs.
void KeepCommonLabels(Task& task, const Task& other);

// In bytes. Of many OOM kills, those of the largest are kept.
int64_t HeldByVictim(const Events& events, const Event& kill);

}  // namespace profd
