<?php
// Collects garbage, naps in a fiber, and then waits for a lock that it holds itself.
function tidy() {
    for ($round = 0; $round < 200; $round++) {
        for ($count = 0; $count < 5000 + $round * 19 % 4000; $count++) {  // uneven, to stay out of step with samples
            $cycle = new stdClass;
            $cycle->self = $cycle;
        }
        gc_collect_cycles();
    }
}

function nap() { usleep(100000); }

function take($file) {
    echo "ready\n";
    flock(fopen($file, 'r'), LOCK_EX);
}

fgets(STDIN);
tidy();
(new Fiber('nap'))->start();
flock($held = fopen($argv[1], 'w'), LOCK_EX);
take($argv[1]);
