<?php
// Keeps small strings and a huge one. Prints what PHP counts for its heap.
$kept = new SplFixedArray(200000);
for ($id = 0; $id < 200000; $id++) $kept[$id] = str_repeat("x", 100) . $id;
$huge = str_repeat("y", 20 << 20);
echo memory_get_usage(), "\n";
fgets(STDIN);
