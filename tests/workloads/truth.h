// Clocks and busy loops for workloads that measure themselves.
// A workload prints what it measured as "NAME VALUE" lines; times are microseconds.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// A function that keeps its own frame and name at -O2.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
// After a call: stops it from becoming a jump, which would erase the caller.
#define NO_TAIL_CALL() __asm__ volatile("")

static inline long clock_us(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}
static inline long wall_us(void) { return clock_us(CLOCK_MONOTONIC); }
static inline long cpu_us(void) { return clock_us(CLOCK_THREAD_CPUTIME_ID); }

// Spins in the calling function for about `us` of CPU time; returns the time really used.
static inline __attribute__((always_inline)) long burn(long us) {
  long start = cpu_us(), used;
  do {
    for (int i = 0; i < 200000; i++) __asm__ volatile("" : "+r"(i));
  } while ((used = cpu_us() - start) < us);
  return used;
}

static inline long seconds_arg_us(int argc, char** argv, double fallback) {
  return (long)((argc > 1 ? atof(argv[1]) : fallback) * 1e6);
}
