# profd's configuration. Every key is optional, and shown here with its default.
#
#   profd --check-config       checks this file
#   systemctl reload profd     applies it; socket and state_dir need a restart
#
# Sizes are like 512KiB, 64MiB or 1GiB, and durations like 50ms, 10s, 12h or 7d.
# Relative paths start at this file's folder. A key with no value keeps its default.

# Where profctl connects. Root and the members of the group profd may read profiles.
socket: /run/profd/profd.sock

# Holds the history. Only the daemon may read it.
state_dir: /var/lib/profd

sampling:
  # Samples a second on each busy CPU, up to 20000. The cost grows in proportion.
  frequency: 49
  # The most of a user stack that one sample copies, from 64KiB to 1MiB.
  # Past that, a stack goes on by frame pointers, or is marked as truncated.
  max_stack_size: 256KiB
  # Also take stacks inside hard interrupts, where the CPU has performance counters.
  nmi: true

# The time that each thread waits is always counted exactly. These keys are about where it waits.
off_cpu:
  # Take the stacks of waiting threads and of their wakers.
  stacks: true
  # The budget for those stacks. auto is 25 for each CPU, from 100 to 2000.
  stacks_per_second: auto
  # A wait this long gets its stack while the budget lasts, and shorter ones are sampled. From 100us to 10s.
  # It is also the shortest wait that `profctl stalls` lists, down to 10ms.
  certain_wait: 50ms

memory:
  # Keep each process's resident memory, and the OOM killer's victims.
  enabled: true
  # Take the stacks that grow processes. This hooks every allocation of a page.
  stacks: true

# Events to count for each thread, by perf's names, such as [cycles, instructions, page-faults].
counters: []

scope:
  # Profile only these cgroups and those below them, such as [/system.slice]. Empty is the whole machine.
  # Nothing is read from other processes. Kernel threads stay included.
  cgroups: []

symbols:
  # Keep the source file and line of each frame. This multiplies the stacks, and so the size of the history.
  lines: false
  # Where to look for separate debug files.
  debug_directories: [/usr/lib/debug]
  # Servers to ask for missing debug files. They learn the build IDs of what runs here.
  debuginfod_urls: []

runtimes:
  # Names the functions of interpreted and JIT-compiled languages, by reading their processes' memory.
  enabled: true
  # Languages to leave unread, so that they show only native frames: any of python, java, node, php and ruby.
  except: []

# Near a limit, profd evicts caches, lowers its rate and resamples rare stacks. Totals stay right, and
# `profctl status` says what it is giving up.
limits:
  # For the daemon, its reader processes and its BPF maps together; at least 64MiB. Keep it below the unit's MemoryMax.
  # auto is 64MiB, and 4MiB more for each CPU past the fourth, up to 2% of the machine's memory or 768MiB.
  memory: auto
  # The daemon's CPU time, as a share of one core (5%) or in cores (0.05), or off.
  # auto is 0.5% of the machine, and at least 5% of one core. off also keeps the stacks of memory in a storm of pages.
  cpu: auto

http:
  # The address for /metrics and /healthz, or off. 0.0.0.0:14099 listens on every interface.
  listen: 127.0.0.1:14099
  # A file that holds a secret, from `openssl rand -hex 32` for example. With it, this port also serves profiles and
  # the web page to clients that send it. It needs 16 characters or more, and a mode such as 0600 or 0640.
  token_file:

metrics:
  # The most processes, and likewise units, containers, pods, workloads, namespaces, images and modules, with series of
  # their own. The rest count as "other".
  max_names: 200

history:
  # History is rolled up early, and then deleted, to stay within this size. A larger one also keeps more rare stacks.
  max_size: 256MiB
  # Older history is deleted.
  max_age: 7d

# Sends profiles to Pyroscope or an OpenTelemetry Collector, with a series for each systemd unit or container.
push:
  # The server, such as https://pyroscope.example.org. With none, nothing is sent.
  url:
  # pyroscope, or otlp for OpenTelemetry's profiles over HTTP.
  protocol: pyroscope
  # How much time each profile covers; at least 10s.
  interval: 10s
  # Send waiting time as well as CPU time.
  off_cpu: true
  # Send the memory that is in use too.
  memory: true
  # Added to every series, such as {region: eu}. The label instance is the host's name unless it is set here.
  labels: {}
  # A file that holds a bearer token or, if there is a user, that user's password.
  token_file:
  # The user for basic authentication.
  user:
  # Sent as X-Scope-OrgID to a server with several tenants.
  tenant:
  # The certificate authority that signed the server's certificate, if the system does not know it.
  ca_file:
  # What may wait while the server is away. Past this, the oldest requests are dropped.
  queue_size: 2MiB
