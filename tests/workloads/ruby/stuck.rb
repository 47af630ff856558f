# Threads that wait for a mutex, a queue, a condition and the clock, while one keeps the GVL from another.
def take(mutex) = mutex.lock
def work(queue) = queue.pop
def expect(mutex) = mutex.synchronize { ConditionVariable.new.wait(mutex) }
def nap = sleep(100)
def serve = loop { Thread.pass }

def crunch
  deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.5
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
    count = 0
    count += 1 while count < 100_000
  end
end

def tidy = 20.times { GC.start }

sleep 0.2 # until profd has read Ruby's file
held = Mutex.new.lock
Thread.new { take(held) }
Thread.new(queue = Queue.new, &method(:work))
Thread.new { expect(Mutex.new) }
Thread.new { nap }
server = Thread.new { serve }
sleep 0.05 # or each would take a turn of 100 ms to start
crunch
server.kill.join
queue << :job
tidy
