// What page_data.cc and html.cc write, and what lib/web answers under /v1/view.

type FrameKind = "task" | "user" | "kernel" | "jit" | "script" | "marker" | "waker";

interface FrameData {
  name: string;
  kind: FrameKind;
  module?: string;
  inlined?: boolean;
}

// A place in the window.
interface Spot {
  clientX: number;
  clientY: number;
}

interface Stretch {
  start_ms: number; // 0 if unknown
  end_ms: number;
}

interface Coverage extends Stretch {
  observed_ns: number;
}

interface ThreadData {
  pid: number;
  tid: number;
  process: string;
  thread: string;
  cpu_ns: number;
  runnable_ns: number;
  blocked_ns: number;
  /** The part of that in which it was waiting for work. */
  idle_ns: number;
  switches: number;
  migrations: number;
  reason: string;
}

interface PageData {
  /** Its values are those at the end of the range, as for memory. */
  is_gauge: boolean;
  title: string;
  unit: string; // "nanoseconds", "bytes", or the plural of what is counted
  notes: string[];
  coverage: Coverage;
  baseline: Coverage | null;
  baseline_scale: number; // what to multiply the baseline's values by
  frames: FrameData[];
  // For each stack, outermost first: how many frames it shares with the one before, how many follow, those frames,
  // the depth of the frame whose self time it is, its value, the part of that off the CPU, the part of that in
  // waiting for work, and its baseline value.
  stacks: number[];
  threads: ThreadData[];
  threads_before: ThreadData[]; // not scaled
  splits_threads: boolean; // rows have only the time that matches a filter
  view?: string; // the fragment that a page saved by the browser opens with
}

// What the live page holds in place of a profile.
interface LiveSetup {
  has_history: boolean;
  selectors: { name: string; is_flag: boolean; help: string; group: string }[];
  groups: string[];
}

// docs/api.md describes the timeline.
type UsageField = "cpu_us" | "runnable_us" | "blocked_us" | "idle_us" | "memory_bytes";

interface TimelinePoint extends Stretch, Partial<Record<UsageField, number>> {
  observed_us: number;
  cpu_us: number;
  kernel_us: number;
  runnable_us: number;
  value_count?: number;
}

interface SeriesData {
  name: string;
  selectors: string;
  total: Record<UsageField, number>;
  points: Record<UsageField, number[]>;
}

interface TimelineData {
  points: TimelinePoint[];
  measure?: string;
  series?: SeriesData[];
  series_left_out?: number;
  notes?: string[];
}

interface TrackState {
  type: string;
  reason: string;
  idle: boolean;
  function: string;
}

interface TracksData extends Stretch {
  cells: number;
  states: TrackState[];
  // Each run is its first cell, its number of cells, and its state.
  tracks: { pid: number; tid: number; process: string; thread: string; runs: number[] }[];
  left_out: number;
  thinned: boolean;
}

interface ThreadAt {
  pid: number;
  tid: number;
  process: string;
  thread: string;
  function: string;
  stack: string[]; // outermost first
}

interface StallRow {
  start_ms: number;
  length_ns: number;
  at_least: boolean;
  type: string;
  reason: string;
  waiter: ThreadAt;
  culprit: ThreadAt | null;
  cause: string[];
}

interface StallsData {
  title: string;
  rows: StallRow[]; // longest first
  left_out: number;
  notes: string[];
}

interface FindingData {
  text: string;
  function: string;
  command: string;
  options: string;
  whole_machine: boolean;
}

interface WhyData {
  summary: string;
  findings: FindingData[];
  notes: string[];
}
