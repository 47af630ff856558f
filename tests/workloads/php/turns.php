<?php
// Works and rests in turns, for ever.
function work() { for ($until = hrtime(true) + 30e6; hrtime(true) < $until;) for ($i = 0; $i < 2000; $i++); }
function rest() { usleep(100000); }

echo "ready\n";
for (;; rest()) work();
