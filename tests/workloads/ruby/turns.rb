# Works and rests in turns, for ever.
def work(deadline = Time.now + 0.03) = (999.times {} while Time.now < deadline)
def rest = sleep(0.1)

$stdout.syswrite("ready\n")
loop do
  work
  rest
end
