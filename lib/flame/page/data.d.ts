// What page_data.cc and html.cc write, and what the daemon answers on /v1/timeline.

type FrameKind = "task" | "user" | "kernel" | "jit" | "marker" | "waker";

interface FrameData {
  name: string;
  kind: FrameKind;
  module?: string;
  inlined?: boolean;
}

interface Coverage {
  start_ms: number; // 0 if unknown
  end_ms: number;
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
  switches: number;
  migrations: number;
  reason: string;
}

interface PageData {
  title: string;
  unit: string; // "nanoseconds", "bytes", or the plural of what is counted
  notes: string[];
  coverage: Coverage;
  baseline: Coverage | null;
  baseline_scale: number; // what to multiply the baseline's values by
  frames: FrameData[];
  // For each stack, outermost first: how many frames it shares with the one before, how many follow, those frames,
  // the depth of the frame whose self time it is, its value, the part of that off the CPU, and its baseline value.
  stacks: number[];
  threads: ThreadData[];
}

// What the live page holds in place of a profile.
interface LiveSetup {
  has_history: boolean;
  selectors: { name: string; is_flag: boolean; help: string }[];
}

interface TimelinePoint {
  start_ms: number;
  end_ms: number;
  observed_us: number;
  cpu_us: number;
  kernel_us: number;
}

interface TimelineData {
  cpus: number;
  points: TimelinePoint[];
}
