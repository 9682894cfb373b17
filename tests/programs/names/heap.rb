# Prints what Ruby counts for its pages of objects.
KEPT = (1..500_000).map { |id| [id] }
puts GC.stat(:heap_allocated_pages) * GC::INTERNAL_CONSTANTS[:HEAP_PAGE_SIZE]
$stdout.flush
$stdin.read
